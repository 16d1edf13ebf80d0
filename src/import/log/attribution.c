/* Whose each statement is. A number that may be local to a node or a group names no rank. */
#include "import/log/output.h"
#include "import/numbering.h"

#define DISPUTED UINT64_MAX

enum key_sort {
	BY_PID,
	BY_HOST_AND_PID,
	BY_LABELS,
};

struct attribution {
	struct rs_model *model;
	RS_ARRAY(struct rs_draft *) drafts;
	struct rs_map ranks;          /* by any sort of key: the rank plus one, or DISPUTED */
	struct rs_map progress_lines; /* by process id: the last at which NCCL got on */
	bool tasks_are_ranks, group_ranks_are_global;
	int32_t workers; /* that torchrun's agents name */
	size_t agents;
};

static uint64_t process_key(const char *host, int32_t pid)
{
	return rs_hash_mix(host ? rs_hash_bytes(host, strcspn(host, ".")) + BY_HOST_AND_PID
				: BY_PID,
			   (uint64_t)pid);
}

/* A key for the process that a line's launcher labels identify; 0 if they fit several. */
static uint64_t labels_key(const struct attribution *all, const struct rs_draft *draft,
			   int32_t local_rank)
{
	struct rs_speaker labels = { -1, draft->speaker.task, local_rank, -1, draft->speaker.node };

	return local_rank >= 0 || (all->tasks_are_ranks && labels.task >= 0)
		       ? rs_hash_mix(rs_speaker_key(&labels) + BY_LABELS,
				     (uintptr_t)draft->said.path)
		       : 0;
}

static void learn(struct attribution *all, uint64_t key, int32_t rank)
{
	uint64_t *known = key && rank >= 0 ? rs_map_at(&all->ranks, key) : NULL;

	if (known)
		*known = *known && *known != (uint64_t)rank + 1 ? DISPUTED : (uint64_t)rank + 1;
}

static int32_t recall(const struct attribution *all, uint64_t key)
{
	const uint64_t *known = rs_map_find(&all->ranks, key);

	return known && *known != DISPUTED ? (int32_t)*known - 1 : -1;
}

static void learn_process(struct attribution *all, const char *host, int32_t pid, int32_t rank)
{
	if (pid <= 0)
		return;
	learn(all, process_key(NULL, pid), rank);
	learn(all, process_key(host, pid), rank);
}

/*
 * Whether the launcher's task numbers are ranks. They are if a line's task equals its rank (other
 * than 0), if a host has several tasks, or if there are as many tasks as ranks.
 */
static bool are_tasks_ranks(const struct attribution *all, bool has_node_launcher)
{
	int32_t most_task = -1, most_rank = -1;
	struct rs_map hosts = { 0 };
	bool agrees = false, differs = has_node_launcher;

	RS_EACH(each, all->drafts) {
		const struct rs_draft *draft = *each;
		differs |= draft->speaker.rank >= 0 && draft->speaker.task >= 0 &&
			   draft->speaker.rank != draft->speaker.task;
		agrees |= draft->speaker.rank > 0 && draft->speaker.rank == draft->speaker.task;
		if (draft->task >= 0 && draft->said.host) {
			uint64_t *task = rs_map_at(&hosts, (uintptr_t)draft->said.host);
			agrees |= *task && *task != (uint64_t)draft->task + 1;
			*task = (uint64_t)draft->task + 1;
		}
		/* srun may be given one task a node; an MPI launcher names ranks. */
		agrees |= draft->task >= 0 && !strstr(draft->said.text, "srun: ");
		most_task = RS_MAX(most_task, RS_MAX(draft->task, draft->speaker.task));
		most_rank = RS_MAX(most_rank, draft->speaker.rank);
	}
	rs_map_fini(&hosts);
	return !differs && (agrees || (most_rank > 0 && most_task >= most_rank));
}

/* With several groups, ranks local to a group repeat, so one number would time out twice. */
static bool are_group_ranks_global(const struct attribution *all)
{
	struct rs_map texts = { 0 };
	bool is_global = true;

	RS_EACH(each, all->drafts) {
		const struct rs_draft *draft = *each;
		if (draft->group_rank < 0 || draft->said.kind != RS_SAID_TIMEOUT)
			continue;
		uint64_t *known = rs_map_at(
			&texts, rs_hash_mix((uint64_t)draft->group_rank, draft->said.seq));
		is_global &= (!*known || *known == (uintptr_t)draft->said.text) &&
			     (draft->speaker.rank < 0 || draft->speaker.rank == draft->group_rank);
		*known = (uintptr_t)draft->said.text;
	}
	rs_map_fini(&texts);
	return is_global;
}

static void count_workers(struct attribution *all)
{
	struct rs_map workers = { 0 }, agents = { 0 };

	RS_EACH(draft, all->drafts)
		if ((*draft)->agent) {
			uint64_t agent = rs_hash_mix(rs_speaker_key(&(*draft)->speaker),
						     (uint64_t)(*draft)->agent);
			rs_map_at(&agents, agent);
			rs_map_at(&workers, rs_hash_mix(agent, (uint64_t)(*draft)->said.pid));
		}
	all->workers = (int32_t)workers.count;
	all->agents = agents.count;
	rs_map_fini(&workers);
	rs_map_fini(&agents);
}

/* Local ranks are global if there is one agent, and it has some of the job's first ranks. */
static bool are_local_ranks_global(const struct attribution *all)
{
	bool has_first = false;

	RS_EACH(draft, all->drafts) {
		if ((*draft)->speaker.rank >= all->workers)
			return false;
		has_first |= (*draft)->speaker.rank >= 0;
	}
	return all->agents == 1 && has_first;
}

static int32_t rank_of(const struct attribution *all, const struct rs_draft *draft,
		       bool trusts_local_ranks)
{
	const struct rs_statement *said = &draft->said;
	bool is_own = rs_statement_is_ranks(said);
	int32_t task = is_own ? draft->speaker.task : draft->task,
		local_rank = is_own ? draft->speaker.local_rank : draft->local_rank;
	const int32_t guesses[] = {
		said->rank,
		is_own ? draft->speaker.rank : -1,
		said->pid ? recall(all, process_key(said->host, said->pid)) : -1,
		said->pid && !said->host ? recall(all, process_key(NULL, said->pid)) : -1,
		recall(all, labels_key(all, draft, local_rank)),
		all->tasks_are_ranks ? task : -1,
		trusts_local_ranks ? local_rank : -1,
		(said->group ? said->is_on_default_group : all->group_ranks_are_global)
			? draft->group_rank
			: -1,
		is_own ? rs_rank_named_in(said->path) : -1,
	};

	for (size_t i = 0; i < RS_COUNT_OF(guesses); i++)
		if (guesses[i] >= 0)
			return guesses[i];
	return -1;
}

static bool is_near(const struct rs_draft *one, const struct rs_draft *other)
{
	return one->said.path == other->said.path &&
	       (other->task >= 0 ? one->speaker.task < 0 || one->speaker.task == other->task
				 : one->speaker.task == other->speaker.task &&
					   one->speaker.node == other->speaker.node);
}

/*
 * Ties an error with no rank prefix to a process that then exited as that error would make it. Not
 * if other unlabelled ranks also printed errors: a launcher may notice a victim first.
 */
static void tie_to_exit(const struct attribution *all, struct rs_draft **place)
{
	struct rs_draft *error = *place;
	bool has_rivals = false;

	for (struct rs_draft **later = place + 1; later < all->drafts.items + all->drafts.count;
	     later++) {
		const struct rs_statement *said = &(*later)->said;
		has_rivals |=
			rs_statement_is_ranks(said) && said->rank < 0 && is_near(error, *later);
		if (said->kind != RS_SAID_EXIT || said->status != error->said.status ||
		    (error->said.rank >= 0 ? said->rank != error->said.rank
					   : !is_near(error, *later)))
			continue;
		error->said.is_fatal = true;
		error->said.rank = has_rivals ? error->said.rank : said->rank;
		return;
	}
}

static void tie_errors_to_exits(const struct attribution *all)
{
	enum {
		MOST_TIED = 64
	};
	bool has_nameless_victim = false, has_named_error = false;
	size_t tied = 0;

	RS_EACH(draft, all->drafts) {
		has_nameless_victim |= rs_statement_is_ranks(&(*draft)->said) &&
				       (*draft)->said.kind != RS_SAID_ERROR &&
				       (*draft)->said.rank < 0;
		has_named_error |= (*draft)->said.frame && (*draft)->said.is_fatal &&
				   (*draft)->speaker.rank >= 0;
	}
	RS_EACH(draft, all->drafts) {
		struct rs_statement *said = &(*draft)->said;
		int32_t rank = said->rank;
		/* Where uncaught exceptions have a prefix, one without was caught. */
		if (said->kind != RS_SAID_ERROR || said->is_fatal ||
		    (has_named_error && said->frame) || tied++ >= MOST_TIED)
			continue;
		tie_to_exit(all, draft);
		said->rank = has_nameless_victim ? rank : said->rank;
	}
}

/* With no launcher's word, a traceback was fatal if it ends its rank's own file and a peer was
 * lost. */
static void tie_errors_to_ends(const struct attribution *all, const rs_log_outputs *outputs)
{
	enum {
		LINES_OF_AN_EXIT = 3
	};
	bool has_lost_peer = false, has_other_cause = false;

	RS_EACH(draft, all->drafts) {
		const struct rs_statement *said = &(*draft)->said;
		has_lost_peer |= said->kind == RS_SAID_LOST_PEER;
		has_other_cause |= !rs_statement_is_ranks(said) ||
				   (said->frame && said->is_fatal && said->kind == RS_SAID_ERROR);
	}
	if (!has_lost_peer || has_other_cause)
		return;
	RS_EACH(output, *outputs) {
		struct rs_statement *last =
			output->drafts.count ? &output->drafts.items[output->drafts.count - 1].said
					     : NULL;
		if (last && last->kind == RS_SAID_ERROR && last->frame && last->rank >= 0 &&
		    last->rank == rs_rank_named_in(last->path) &&
		    output->line <= last->line + LINES_OF_AN_EXIT)
			last->is_fatal = true;
	}
}

static void learn_processes(struct attribution *all, const rs_log_processes *processes)
{
	struct rs_statements *statements = &all->model->statements;

	RS_EACH(each, *processes) {
		const struct rs_log_process *process = *each;
		*rs_map_at(&all->progress_lines,
			   rs_hash_mix((uintptr_t)process->common.path,
				       process_key(process->common.host, process->common.pid))) =
			process->progress_line;
		if (process->rank >= 0)
			learn_process(all, process->common.host, process->common.pid,
				      process->rank);
		if (process->world_size) {
			statements->world_size = process->world_size;
			statements->knows_world_size = true;
		}
	}
	RS_EACH(each, all->drafts) {
		const struct rs_draft *draft = *each;
		int32_t rank = draft->is_summary ? draft->said.rank : draft->speaker.rank;
		if (!draft->is_summary && !rs_statement_is_ranks(&draft->said))
			continue;
		learn_process(all, draft->said.host, draft->said.pid, rank);
		learn(all,
		      labels_key(all, draft,
				 draft->is_summary ? draft->local_rank : draft->speaker.local_rank),
		      rank);
	}
}

static bool was_got_over(const struct attribution *all, const struct rs_draft *draft)
{
	const uint64_t *line = rs_map_find(
		&all->progress_lines, rs_hash_mix((uintptr_t)draft->said.path,
						  process_key(draft->said.host, draft->said.pid)));

	return draft->is_nccls && line && *line > draft->said.line &&
	       draft->said.kind == RS_SAID_NO_SETUP;
}

static void add_statement(struct attribution *all, const struct rs_draft *draft)
{
	struct rs_statements *statements = &all->model->statements;
	struct rs_statement *said = RS_PUSH(statements->all);

	*said = draft->said;
	/* Before 2.3 no group is named, and one in which a rank has its own number is taken for the
	 * default. */
	if (!said->group && draft->group_rank >= 0)
		said->is_on_default_group =
			all->group_ranks_are_global && draft->group_rank == said->rank;
	if (!said->host && rs_statement_is_ranks(said))
		said->host = draft->speaker.node;
	statements->world_size =
		RS_MAX(statements->world_size, RS_MAX(said->rank + 1, draft->group_size));
	statements->knows_world_size |= draft->group_size && said->is_on_default_group;
}

/* Whether a rank's silence may only mean that its file, or its output, was not given to us. */
static bool may_hide_ranks(const struct attribution *all, const rs_log_outputs *outputs)
{
	struct rs_map files = { 0 }, ranks = { 0 }, local_ranks = { 0 };
	bool is_thinned = false;

	RS_EACH(output, *outputs)
		is_thinned |= output->is_thinned;
	RS_EACH(draft, all->drafts)
		if (rs_statement_is_ranks(&(*draft)->said)) {
			rs_map_at(&files, (uintptr_t)(*draft)->said.path);
			rs_map_at(&ranks, (uint64_t)(*draft)->said.rank);
			if ((*draft)->speaker.local_rank >= 0)
				rs_map_at(&local_ranks, (uint64_t)(*draft)->speaker.local_rank);
		}
	bool lacks_a_file = files.count > 1 && files.count >= ranks.count &&
			    outputs->count < (size_t)all->model->statements.world_size;
	is_thinned |= local_ranks.count == 1 || lacks_a_file;
	rs_map_fini(&files);
	rs_map_fini(&ranks);
	rs_map_fini(&local_ranks);
	return is_thinned;
}

void rs_log_add_statements(struct rs_model *model, const rs_log_outputs *outputs,
			   const rs_log_processes *processes)
{
	struct attribution all = { model };
	bool has_node_launcher = false;

	RS_EACH(output, *outputs) {
		has_node_launcher |= output->has_node_launcher;
		RS_EACH(draft, output->drafts)
			*RS_PUSH(all.drafts) = draft;
	}
	all.tasks_are_ranks = are_tasks_ranks(&all, has_node_launcher);
	all.group_ranks_are_global = are_group_ranks_global(&all);
	count_workers(&all);
	learn_processes(&all, processes);
	bool trusts_local_ranks = are_local_ranks_global(&all);
	RS_EACH(draft, all.drafts)
		(*draft)->said.rank = rank_of(&all, *draft, trusts_local_ranks);
	tie_errors_to_exits(&all);
	tie_errors_to_ends(&all, outputs);
	model->statements.world_size = RS_MAX(model->statements.world_size, all.workers);
	RS_EACH(draft, all.drafts)
		if (!was_got_over(&all, *draft))
			add_statement(&all, *draft);
	model->statements.may_hide_ranks = may_hide_ranks(&all, outputs);
	free((void *)all.drafts.items);
	rs_map_fini(&all.ranks);
	rs_map_fini(&all.progress_lines);
}
