/* NCCL Inspector's logs: a file of JSON lines for each process. */
#include <errno.h>

#include "import/importer.h"
#include "import/inspector/order.h"
#include "import/inspector/record.h"
#include "import/numbering.h"

typedef RS_ARRAY(struct rs_rank *) rank_list;

struct log {
	const struct rs_input *input;
	rank_list ranks;
	struct rs_map rank_numbers;
	struct rs_map local_members; /* by process and communicator: how many it has there */
	struct rs_map members;       /* by those and the index: the rank, above its membership */
};

static int score(struct rs_slice head)
{
	bool has_operation =
		rs_slice_find(head, "\"coll_perf\"") || rs_slice_find(head, "\"p2p_perf\"");

	return has_operation && rs_slice_find(head, "\"n_ranks\"") ? 95 : 0;
}

static void *begin(struct rs_model *model)
{
	(void)model;
	return RS_NEW(rank_list, 1);
}

static uint64_t add_member(struct log *log, const struct rs_inspector_record *record,
			   uint64_t rank_key)
{
	size_t number = rs_map_number(&log->rank_numbers, rank_key);

	if (number == log->ranks.count)
		rs_rank_init(*RS_PUSH(log->ranks) = RS_NEW(struct rs_rank, 1));
	struct rs_rank *rank = log->ranks.items[number];
	rank->host = record->host;
	rank->pid = record->pid;
	rank->path = log->input->path;
	rank->hides_open_ops = true;
	*RS_PUSH(rank->memberships) = (struct rs_membership){
		.key = rs_hash_bytes(record->communicator, strlen(record->communicator)),
		.name = record->communicator,
		.description = record->name,
		.backend = rs_model_string(log->input->model, "nccl"),
		.size = record->size,
		.index = record->index,
		.device = -1,
		.key_is_unique = true,
		.closed_ns = RS_NO_TIME,
	};
	return (uint64_t)number << 32 | rank->memberships.count;
}

/* A process that drives several GPUs is several members of a communicator, and so several ranks. */
static void add_record(struct log *log, const struct rs_inspector_record *record)
{
	uint64_t process = rs_hash_mix((uintptr_t)record->host, (uint64_t)record->pid);
	uint64_t communicator = rs_hash_mix(process, (uintptr_t)record->communicator);
	uint64_t *member =
		rs_map_at(&log->members, rs_hash_mix(communicator, (uint64_t)record->index));

	if (!*member)
		*member = add_member(
			log, record,
			rs_hash_mix(process, (*rs_map_at(&log->local_members, communicator))++));
	struct rs_rank *rank = log->ranks.items[*member >> 32];
	struct rs_call call = { .membership = (uint32_t)*member - 1,
				.peer = record->peer,
				.kind = record->kind,
				.channels = record->channels,
				.is_share = rs_kind_counts_shares(record->kind) };
	struct rs_op *op = RS_PUSH(rank->ops);
	*op = record->op;
	op->call = rs_rank_add_call(rank, &call);
	if (rank->began_ns == RS_NO_TIME)
		rank->began_ns = op->end_ns;
}

static int load(const struct rs_input *input, struct rs_error *error)
{
	struct rs_json_reader json = { .stream = input->stream };
	struct rs_inspector_record record;
	struct log log = { input };
	size_t skipped = 0;

	bool is_array = rs_json_peek(&json) == RS_JSON_ARRAY && rs_json_array(&json);
	while (is_array ? rs_json_item(&json) : rs_json_peek(&json) != RS_JSON_NOTHING)
		if (rs_inspector_read_record(&json, input->model, &record))
			add_record(&log, &record);
		else
			skipped += !json.trouble;
	int err = log.ranks.count
			  ? 0
			  : rs_fail(error, -EBADMSG,
				    "%s: it has no whole Inspector record%s%s; copy it again",
				    input->path, json.trouble ? ", as " : "",
				    json.trouble ? json.trouble : "");
	if (!err)
		rs_input_warn_of_trouble(input,
					 json.trouble ? json.trouble : input->stream->trouble);
	if (!err && skipped)
		rs_model_warn(input->model, "records-skipped",
			      "%s: %zu values are not whole Inspector records and are left out; "
			      "copy it again",
			      input->path, skipped);
	pthread_mutex_lock(&input->model->lock);
	RS_EACH(rank, log.ranks)
		*RS_PUSH(*(rank_list *)input->shared) = *rank;
	pthread_mutex_unlock(&input->model->lock);
	RS_CLEAR(log.ranks);
	rs_map_fini(&log.rank_numbers);
	rs_map_fini(&log.local_members);
	rs_map_fini(&log.members);
	rs_json_reader_fini(&json);
	return err;
}

static int compare_ranks(const void *left, const void *right)
{
	const struct rs_rank *a = *(struct rs_rank *const *)left,
			     *b = *(struct rs_rank *const *)right;
	int order = strverscmp(a->path, b->path);

	if (!order)
		order = RS_COMPARE(a->memberships.items->index, b->memberships.items->index);
	return order ? order : RS_COMPARE(a->began_ns, b->began_ns);
}

static void finish(struct rs_model *model, void *shared)
{
	rank_list *ranks = shared;

	RS_SORT(*ranks, compare_ranks);
	if (!rs_number_ranks(ranks->items, ranks->count))
		rs_warn_of_guessed_ranks(model, "Inspector logs",
					 "one large collective of all ranks would tell");
	rs_inspector_order(model, ranks->items, ranks->count);
	RS_EACH(rank, *ranks) {
		rs_model_add_rank(model, *rank);
		free(*rank);
	}
	RS_CLEAR(*ranks);
	free(ranks);
}

const struct rs_importer rs_importer_inspector = {
	.id = "inspector",
	.name = "NCCL Inspector logs",
	.worth_for_timing = 70,
	.worth_for_hangs = 40,
	.score = score,
	.begin = begin,
	.load = load,
	.finish = finish,
};
