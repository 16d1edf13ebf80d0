/* From processes to ranks: the model's own, or more facts for those of another format. */
#include "import/log/process.h"
#include "import/numbering.h"
#include "model/join.h"

typedef RS_ARRAY(struct rs_rank *) rank_list;

/*
 * With no id, the n-th of a rank's largest communicators is taken to be the same on all ranks, and
 * a place that is taken again belongs to the next launch. Smaller ones cannot be told apart.
 */
static void tell_apart(struct rs_rank *gpu, size_t number, struct rs_map *claims)
{
	int32_t largest = 0;

	RS_EACH(membership, gpu->memberships)
		largest = RS_MAX(largest, membership->size);
	RS_EACH(membership, gpu->memberships) {
		uint64_t claim = rs_hash_mix(membership->key, (uint64_t)membership->index);
		if (membership->key_is_unique)
			continue;
		if (membership->size < largest)
			membership->key = rs_hash_mix(~membership->key, number);
		else if (membership->index >= 0)
			membership->key =
				rs_hash_mix(membership->key, (*rs_map_at(claims, claim))++);
	}
}

static void describe(struct rs_rank *gpu, const struct rs_log_process *process)
{
	gpu->host = process->common.host;
	gpu->pid = process->common.pid;
	gpu->path = process->common.path;
	gpu->began_ns = process->common.began_ns;
	if (!gpu->memberships.count || gpu->memberships.items->index < 0)
		gpu->rank = process->gpus.count == 1 ? process->common.rank : -1;
	rs_log_add_facts(gpu, &process->common);
	RS_EACH(note, process->transports)
		if (rs_log_note_concerns(note, process, gpu))
			rs_rank_add_transport(gpu, note->text);
}

/* Once any process has a communicator, those with none are helpers or never got to be ranks. */
static rank_list list_ranks(const rs_log_processes *processes)
{
	struct rs_map claims = { 0 };
	rank_list ranks = { 0 };
	bool has_groups = false;

	RS_EACH(process, *processes)
		has_groups |= (*process)->gpus.count > 0;
	RS_EACH(process, *processes) {
		if (!has_groups)
			rs_rank_init(RS_PUSH((*process)->gpus));
		RS_EACH(gpu, (*process)->gpus) {
			describe(gpu, *process);
			tell_apart(gpu, ranks.count, &claims);
			*RS_PUSH(ranks) = gpu;
		}
	}
	rs_map_fini(&claims);
	return ranks;
}

static void settle_states(struct rs_rank *rank)
{
	rank->hides_ends = !rank->ops.count;
	RS_EACH(op, rank->ops) {
		const struct rs_call *call = rs_op_call(rank, op);
		if (rank->memberships.items[call->membership].closed_ns != RS_NO_TIME)
			op->state = RS_DONE;
		rank->hides_ends |= op->state != RS_DONE;
	}
	RS_EACH(membership, rank->memberships)
		membership->closed_ns = RS_NO_TIME;
}

/*
 * A lost line shifts a rank's numbers, so a group's collectives are matched only if all its members
 * logged the same calls.
 */
static void unmatch_what_differs(const rank_list *ranks)
{
	struct rs_map stories = { 0 }, differing = { 0 };

	RS_EACH(each, *ranks) {
		const struct rs_rank *rank = *each;
		uint64_t *own = RS_NEW(uint64_t, rank->memberships.count);
		RS_EACH(op, rank->ops) {
			const struct rs_call *call = rs_op_call(rank, op);
			if (!rs_kind_is_p2p(call->kind))
				own[call->membership] =
					rs_hash_mix(own[call->membership] + call->kind, op->bytes);
		}
		for (size_t i = 0; i < rank->memberships.count; i++) {
			uint64_t *story = rs_map_at(&stories, rank->memberships.items[i].key);
			if (*story && *story != (own[i] | 1))
				rs_map_at(&differing, rank->memberships.items[i].key);
			*story = own[i] | 1;
		}
		free(own);
	}
	RS_EACH(rank, *ranks)
		RS_EACH(op, (*rank)->ops) {
			const struct rs_call *call = rs_op_call(*rank, op);
			if (rs_kind_is_p2p(call->kind) ||
			    rs_map_find(&differing,
					(*rank)->memberships.items[call->membership].key))
				op->seq = 0;
		}
	rs_map_fini(&stories);
	rs_map_fini(&differing);
}

static void stand_alone(struct rs_model *model, const rs_log_processes *processes,
			const rank_list *ranks, bool has_statements)
{
	const char *torn_path = NULL;
	bool has_ops = false;

	RS_EACH(process, *processes)
		torn_path = (*process)->is_torn && !torn_path ? (*process)->common.path : torn_path;
	RS_EACH(rank, *ranks) {
		settle_states(*rank);
		(*rank)->is_logged = true;
		has_ops |= (*rank)->ops.count > 0;
	}
	if (torn_path) {
		unmatch_what_differs(ranks);
		rs_model_warn(model, "lines-torn",
			      "%s: some of NCCL's calls are cut off or torn by other output, so "
			      "calls are matched only where ranks agree; give each process its own "
			      "log with NCCL_DEBUG_FILE=nccl.%%h.%%p.log",
			      torn_path);
	}
	if (!has_ops && !has_statements)
		rs_model_warn(model, "no-operations",
			      "NCCL's logs list calls only with NCCL_DEBUG=INFO and "
			      "NCCL_DEBUG_SUBSYS=INIT,ENV,COLL; `ringside run` also times them");
	RS_EACH(rank, *ranks)
		rs_model_add_rank(model, *rank);
}

/* NCCL cuts a host's name at its first dot. */
static uint64_t process_key(const struct rs_rank *rank)
{
	const char *host = rank->host ? rank->host : "";

	return rs_hash_mix(rs_hash_bytes(host, strcspn(host, ".")), (uint64_t)rank->pid);
}

static void add_to(struct rs_rank *rank, struct rs_rank *logged)
{
	rs_log_add_facts(rank, logged);
	RS_EACH(transport, logged->transports)
		rs_rank_add_transport(rank, *transport);
	if (!rank->host) {
		rank->host = logged->host;
		rank->pid = rank->pid ? rank->pid : logged->pid;
	}
	logged->rank = rank->rank;
}

static bool add_by_process(struct rs_model *model, const rank_list *ranks)
{
	struct rs_map places = { 0 };
	bool has_matched = false;

	for (size_t i = 0; i < ranks->count; i++) {
		uint64_t key = process_key(ranks->items[i]);
		*rs_map_at(&places, key) = i;
		*rs_map_at(&places, rs_hash_mix(key, (uint64_t)ranks->items[i]->rank)) = i;
	}
	RS_EACH(rank, model->ranks) {
		uint64_t key = process_key(rank);
		const uint64_t *place =
			rs_map_find(&places, rs_hash_mix(key, (uint64_t)rank->rank));
		place = place ? place : rs_map_find(&places, key);
		if (place && *place < ranks->count)
			add_to(rank, ranks->items[*place]);
		has_matched |= place != NULL;
	}
	rs_map_fini(&places);
	return has_matched;
}

/* Joins logged ranks to those of a trace or dump, which is taken to be of the log's last launch. */
static void add_by_number(struct rs_model *model, const rank_list *ranks)
{
	struct rs_map places = { 0 };

	for (size_t i = 0; i < ranks->count; i++)
		*rs_map_at(&places, (uint64_t)ranks->items[i]->rank) = i;
	RS_EACH(rank, model->ranks) {
		const uint64_t *place = rs_map_find(&places, (uint64_t)rank->rank);
		struct rs_rank *logged =
			place && *place < ranks->count ? ranks->items[*place] : NULL;
		if (logged && (!rank->world_size || !logged->world_size ||
			       rank->world_size == logged->world_size))
			add_to(rank, logged);
	}
	rs_map_fini(&places);
}

static void supplement(struct rs_model *model, const rank_list *ranks, bool are_known)
{
	rs_join_ranks(model);
	for (size_t i = 0; i < ranks->count; i++)
		ranks->items[i]->rank = are_known ? ranks->items[i]->rank : -1;
	if (!add_by_process(model, ranks) && are_known)
		add_by_number(model, ranks);
}

void rs_log_add_ranks(struct rs_model *model, const rs_log_processes *processes,
		      bool has_statements)
{
	rank_list ranks = list_ranks(processes);
	bool are_known = rs_number_ranks(ranks.items, ranks.count);
	bool is_alone = !model->ranks.count;

	if (!is_alone)
		supplement(model, &ranks, are_known);
	else if (!are_known && !has_statements)
		rs_warn_of_guessed_ranks(
			model, "NCCL logs",
			"they do with NCCL_DEBUG=INFO and INIT in NCCL_DEBUG_SUBSYS, "
			"if one communicator has every rank");
	/* A guess would stand against the ranks that the job's other lines give. */
	bool is_guess = is_alone && !are_known && has_statements;
	RS_EACH(process, *processes) {
		RS_EACH(gpu, (*process)->gpus)
			gpu->rank = is_guess ? -1 : gpu->rank;
		if ((*process)->gpus.count == 1 && (are_known || !is_alone)) {
			(*process)->rank = (*process)->gpus.items->rank;
			(*process)->world_size = (*process)->gpus.items->world_size;
		}
	}
	rs_log_repeat_warnings(model, processes);
	if (is_alone && !is_guess)
		stand_alone(model, processes, &ranks, has_statements);
	RS_CLEAR(ranks);
}
