/* Linking: which processes ran together, which rank each is, and which operations match. */
#include <string.h>

#include "unit_support/sketch.h"

struct process {
	int32_t rank, restarts; /* as its launcher says */
	uint64_t launch;
	int began_s, ended_s;
	uint64_t comm; /* of two members */
	int32_t index;
	int32_t attempt; /* expected */
};

static void join(struct rs_rank *rank, uint64_t comm, int32_t size, int32_t index)
{
	*RS_PUSH(rank->memberships) = (struct rs_membership){
		.key = comm, .size = size, .index = index, .device = -1, .key_is_unique = true
	};
}

/* A rank's pid is its place among the processes. */
static struct rs_model *unlinked(const struct process *processes, size_t count)
{
	struct rs_model *model = rs_model_create();

	for (size_t i = 0; i < count; i++) {
		struct rs_rank rank;
		rs_rank_init(&rank);
		rank.pid = (int32_t)i;
		rank.path = rs_model_format(model, "process-%d", (int)sketch_below(1000));
		rank.rank = processes[i].rank;
		rank.attempt = processes[i].restarts;
		rank.launch_key = processes[i].launch;
		rank.began_ns = SKETCH_EPOCH_NS + processes[i].began_s * 1000000000LL;
		rank.last_seen_ns = SKETCH_EPOCH_NS + processes[i].ended_s * 1000000000LL;
		join(&rank, processes[i].comm, 2, processes[i].index);
		rs_model_add_rank(model, &rank);
	}
	return model;
}

static bool warns(const struct rs_model *model, const char *code)
{
	RS_EACH(warning, model->warnings)
		if (strcmp(warning->code, code) == 0)
			return true;
	return false;
}

/* Whatever order the inputs are read in, each process ends as the rank that its index says. */
static void assert_linked(const struct process *processes, size_t count)
{
	for (int round = 0; round < 10; round++) {
		struct rs_model *model = unlinked(processes, count);
		rs_model_join(model);
		RS_EACH(rank, model->ranks) {
			assert_int_equal(rank->attempt, processes[rank->pid].attempt);
			assert_int_equal(rank->rank, processes[rank->pid].index);
		}
		assert_int_equal(warns(model, "missing-ranks"), count % 2);
		rs_model_close(model);
	}
}

#define CASE(name, ...)                                                                            \
	static void name(void **state)                                                             \
	{                                                                                          \
		static const struct process processes[] = { __VA_ARGS__ };                         \
		(void)state;                                                                       \
		assert_linked(processes, RS_COUNT_OF(processes));                                  \
	}

/* clang-format off */
CASE(nodes_that_disagree_on_the_restarts,
     { 0, 0, 1,  0,  9, 7, 0, 0 }, { 1, 0, 1,  0,  9, 7, 1, 0 },
     { 0, 1, 2, 12, 20, 8, 0, 1 }, { 1, 0, 1, 11, 20, 8, 1, 1 })
CASE(only_a_late_attempt_was_kept,
     { 0, 3, 1, 0, 9, 7, 0, 3 }, { 1, 3, 1, 0, 9, 7, 1, 3 })
CASE(two_jobs_at_once_in_one_folder,
     { 0, 0, 1, 0, 50, 7, 0, 0 }, { 1, 0, 1, 3, 50, 7, 1, 0 },
     { 0, 0, 2, 2, 40, 8, 0, 1 }, { 1, 0, 2, 1, 40, 8, 1, 1 })
CASE(a_rank_missing_from_the_first_attempt_comes_back_first,
     { 0, 0, 0,  0,  9, 7, 0, 0 },
     { 0, 0, 0, 12, 20, 8, 0, 1 }, { 1, 0, 0, 11, 20, 8, 1, 1 })
CASE(a_node_missing_from_the_first_attempt_comes_back_first,
     { 0, 0, 1,  0,  9, 7, 0, 0 },
     { 0, 1, 2, 12, 20, 8, 0, 1 }, { 1, 1, 3, 11, 20, 8, 1, 1 })
CASE(a_node_whose_clock_is_ahead,
     { 0, 0, 1, 0, 5, 7, 0, 0 }, { 1, 0, 2, 20, 25, 7, 1, 0 })
CASE(ranks_come_from_the_communicator_without_a_launcher,
     { -1, 0, 0, 0, 50, 7, 1, 0 }, { -1, 0, 0, 3, 50, 7, 0, 0 },
     { -1, 0, 0, 2, 40, 8, 0, 1 }, { -1, 0, 0, 1, 40, 8, 1, 1 })
CASE(an_inherited_rank_is_not_believed,
     { 0, 0, 1, 0, 9, 7, 1, 0 }, { 0, 0, 1, 0, 9, 7, 0, 0 })
/* clang-format on */

static void the_largest_communicator_gives_the_rank(void **state)
{
	struct process processes[4];

	(void)state;
	for (int32_t i = 0; i < 4; i++)
		processes[i] = (struct process){ -1, 0, 0, 0, 9, 7 + i / 2, i % 2 };
	struct rs_model *model = unlinked(processes, 4);
	RS_EACH(rank, model->ranks)
		join(rank, 99, 4, 3 - rank->pid);
	rs_model_join(model);
	RS_EACH(rank, model->ranks) {
		const struct rs_group *pair =
			&model->groups.items[rank->memberships.items[0].group];
		assert_int_equal(rank->rank, 3 - rank->pid);
		assert_int_equal(pair->members[rank->pid % 2], rank->rank);
	}
	assert_int_equal(model->warnings.count, 0);
	rs_model_close(model);
}

static void add_op(struct rs_rank *rank, uint8_t kind, uint32_t seq, bool is_replay, uint64_t bytes)
{
	struct rs_call call = { .kind = kind,
				.peer = rs_kind_is_p2p(kind) ? 1 - rank->rank : -1,
				.replayed = is_replay };
	uint32_t number = rs_rank_add_call(rank, &call);

	*RS_PUSH(rank->ops) = (struct rs_op){ .seq = seq, .call = number, .bytes = bytes };
}

/* Rank 1 had no kernel events, so it saw no replays. An operation's size tells which it is. */
static void ranks_that_differ_in_kernel_events_match_eager_operations(void **state)
{
	struct rs_model *model =
		unlinked((struct process[]){ { 0, 0, 1, 0, 9, 7, 0 }, { 1, 0, 1, 0, 9, 7, 1 } }, 2);
	struct rs_rank *seeing = &model->ranks.items[0], *blind = &model->ranks.items[1];
	uint32_t all[2] = { 0 }, eager[2] = { 0 };

	(void)state;
	blind->memberships.items[0].hides_replays = true;
	for (uint64_t size = 0; size < 200; size++) {
		bool is_replay = sketch_below(2), is_p2p = sketch_below(2);
		add_op(seeing, is_p2p ? RS_SEND : RS_ALL_REDUCE, ++all[is_p2p], is_replay, size);
		if (!is_replay)
			add_op(blind, is_p2p ? RS_RECV : RS_ALL_REDUCE, ++eager[is_p2p], false,
			       size);
	}
	rs_model_join(model);
	RS_EACH(op, blind->ops)
		assert_int_equal(rs_op_instance(blind, op),
				 rs_op_instance(seeing, &seeing->ops.items[op->bytes]));
	RS_EACH(op, seeing->ops)
		assert_int_equal(rs_op_instance(seeing, op) == RS_NO_INSTANCE,
				 rs_op_call(seeing, op)->replayed);
	assert_true(warns(model, "replays-unseen"));
	rs_model_close(model);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(nodes_that_disagree_on_the_restarts),
		cmocka_unit_test(only_a_late_attempt_was_kept),
		cmocka_unit_test(two_jobs_at_once_in_one_folder),
		cmocka_unit_test(a_rank_missing_from_the_first_attempt_comes_back_first),
		cmocka_unit_test(a_node_missing_from_the_first_attempt_comes_back_first),
		cmocka_unit_test(a_node_whose_clock_is_ahead),
		cmocka_unit_test(ranks_come_from_the_communicator_without_a_launcher),
		cmocka_unit_test(an_inherited_rank_is_not_believed),
		cmocka_unit_test(the_largest_communicator_gives_the_rank),
		cmocka_unit_test(ranks_that_differ_in_kernel_events_match_eager_operations),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
