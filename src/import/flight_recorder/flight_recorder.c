/* Dumps of PyTorch's Flight Recorder. Each is read alone, and all are joined at the end. */
#include <errno.h>

#include "base/text.h"
#include "import/flight_recorder/dump.h"
#include "import/importer.h"

struct shared {
	pthread_mutex_t lock;
	rs_dumps dumps;
	RS_ARRAY(struct rs_tree) spare_trees;
};

static bool is_pickle(struct rs_slice head)
{
	return head.length > 1 && head.at[0] == '\x80' && head.at[1] >= 2 && head.at[1] <= 5;
}

static bool is_json(struct rs_slice head)
{
	size_t first = 0;

	while (first + 1 < head.length && strchr(" \t\r\n", head.at[first]))
		first++;
	return head.at[first] == '{' || head.at[first] == '[';
}

static int score(struct rs_slice head)
{
	if (is_pickle(head))
		return rs_slice_find(head, "pg_config") || rs_slice_find(head, "seq_id") ||
				       rs_slice_find(head, "entries")
			       ? 90
			       : 0;
	if (!is_json(head) || rs_slice_find(head, "\"traceEvents\"") ||
	    rs_slice_find(head, "\"distributedInfo\""))
		return 0;
	return rs_slice_find(head, "\"pg_config\"") || rs_slice_find(head, "\"profiling_name\"") ||
			       rs_slice_find(head, "\"collective_seq_id\"")
		       ? 90
		       : 0;
}

static void *begin(struct rs_model *model)
{
	struct shared *shared = RS_NEW(struct shared, 1);

	(void)model;
	pthread_mutex_init(&shared->lock, NULL);
	return shared;
}

static int read_dump(const struct rs_input *input, struct rs_tree *tree, struct rs_dump *dump,
		     struct rs_error *error)
{
	struct rs_stream *stream = input->stream;
	const char *refused = NULL;

	if (rs_stream_has(stream, 2) && is_pickle((struct rs_slice){ stream->at, 2 }))
		refused = rs_tree_read_pickle(tree, stream);
	else
		rs_tree_read_json(tree, stream);
	if (refused)
		return rs_fail(
			error, -EBADMSG,
			"%s: refused, because the pickle opcode %s at byte %llu names or calls "
			"an object, and a Flight Recorder dump is plain data; give the file as "
			"PyTorch wrote it",
			input->path, refused, (unsigned long long)rs_stream_offset(stream));
	bool is_dump = rs_dump_read(dump, tree, input->model);
	if (rs_tree_is_overworked(tree))
		return rs_fail(error, -EBADMSG,
			       "%s: refused, because its references expand past the limit of 256 "
			       "times its size; give the file as PyTorch wrote it",
			       input->path);
	if (!is_dump && tree->trouble)
		return rs_fail(
			error, -EBADMSG,
			"%s: %s at byte %llu, before its first entry; copy or write it again",
			input->path, tree->trouble, (unsigned long long)rs_stream_offset(stream));
	if (!is_dump)
		return -ENOMSG;
	rs_input_warn_of_trouble(input, tree->trouble);
	dump->rank.ends_early = tree->trouble;
	return 0;
}

static int load(const struct rs_input *input, struct rs_error *error)
{
	struct shared *shared = input->shared;
	struct rs_dump dump = { .last_call_ns = RS_NO_TIME, .written_ns = RS_NO_TIME };
	struct rs_tree tree = { 0 };

	pthread_mutex_lock(&shared->lock);
	if (shared->spare_trees.count)
		tree = shared->spare_trees.items[--shared->spare_trees.count];
	pthread_mutex_unlock(&shared->lock);

	rs_rank_init(&dump.rank);
	dump.rank.path = input->path;
	dump.rank.is_dump = true;
	int err = read_dump(input, &tree, &dump, error);
	rs_tree_reset(&tree);

	pthread_mutex_lock(&shared->lock);
	*RS_PUSH(shared->spare_trees) = tree;
	if (err)
		rs_dump_fini(&dump);
	else
		*RS_PUSH(shared->dumps) = dump;
	pthread_mutex_unlock(&shared->lock);
	return err;
}

static void warn_of_gaps(const rs_dumps *dumps, struct rs_model *model)
{
	RS_ARRAY(int32_t) wrapped = { 0 };
	bool hides_messages = false, lacks_group_names = false;

	RS_EACH(dump, *dumps) {
		if (rs_rank_lost_ops(&dump->rank))
			*RS_PUSH(wrapped) = dump->rank.rank;
		hides_messages |= dump->hides_messages;
		lacks_group_names |= dump->lacks_group_names;
	}
	if (wrapped.count)
		rs_model_warn(model, "lost-records",
			      "on %s, the dump holds only the latest or the unfinished calls; for "
			      "more, raise TORCH_FR_BUFFER_SIZE and dump them all",
			      rs_human_ranks(wrapped.items, wrapped.count).text);
	if (hides_messages)
		rs_model_warn(
			model, "messages-unseen",
			"the job made calls that its dumps leave out, as Gloo does with sends "
			"and receives, so a rank that waits in one looks absent; `ringside run` "
			"records them");
	if (lacks_group_names)
		rs_model_warn(
			model, "groups-guessed",
			"these dumps do not name their groups, which are matched by the order "
			"in which each rank made them; a later PyTorch names them");
	RS_CLEAR(wrapped);
}

static void finish(struct rs_model *model, void *context)
{
	struct shared *shared = context;

	RS_EACH(tree, shared->spare_trees)
		rs_tree_fini(tree);
	if (shared->dumps.count) {
		rs_dumps_settle_ranks(&shared->dumps, model);
		rs_dumps_settle_groups(&shared->dumps, model);
		rs_dumps_settle_sequences(&shared->dumps, model);
		warn_of_gaps(&shared->dumps, model);
	}
	RS_EACH(dump, shared->dumps) {
		rs_model_add_rank(model, &dump->rank);
		rs_dump_fini(dump);
	}
	RS_CLEAR(shared->dumps);
	RS_CLEAR(shared->spare_trees);
	pthread_mutex_destroy(&shared->lock);
	free(shared);
}

const struct rs_importer rs_importer_flight_recorder = {
	.id = "flight_recorder",
	.name = "Flight Recorder dumps",
	.worth_for_timing = 60,
	.worth_for_hangs = 90,
	.score = score,
	.begin = begin,
	.load = load,
	.finish = finish,
};
