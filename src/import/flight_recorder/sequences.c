/* Numbers that match across ranks, and what the dumps say of each other's calls. */
#include "base/parallel.h"
#include "base/text.h"
#include "import/flight_recorder/dump.h"

#define RECENT_NS 1000000000

enum {
	MOST_FAILED_TOGETHER = 64, /* calls that a rank may have under way on one group */
};

struct group {
	uint32_t least_seq; /* the last collective of the member that is furthest behind */
	uint32_t met_seq;   /* the last that is known to have had all members in it */
	int32_t sender;     /* of the first message seen, within the group; or -1 */
	bool is_partial;    /* a member's dump does not reach back to the start */
	bool has_taken_seqs;
	bool shares_count; /* all messages go one way between two, who therefore count alike */
};

struct job {
	rs_dumps *dumps;
	struct rs_map numbers;
	RS_ARRAY(struct group) groups;
};

static struct group *group_of(const struct job *job, const struct rs_rank *rank, size_t membership)
{
	return &job->groups.items[*rs_map_find(&job->numbers,
					       rank->memberships.items[membership].key)];
}

static uint32_t last_seq_of(const struct rs_dump *dump, size_t membership)
{
	const struct rs_group_use *use = &dump->uses.items[membership];

	return RS_MAX(use->last_seq - use->taken_seqs,
		      dump->rank.memberships.items[membership].finished_before);
}

static void survey_memberships(struct job *job, const struct rs_dump *dump)
{
	const struct rs_rank *rank = &dump->rank;

	for (size_t i = 0; i < dump->uses.count; i++) {
		size_t known = job->numbers.count;
		uint64_t *number = rs_map_at(&job->numbers, rank->memberships.items[i].key);
		if (job->numbers.count > known) {
			*number = job->groups.count;
			*RS_PUSH(job->groups) =
				(struct group){ UINT32_MAX, .sender = -1, .shares_count = true };
		}
		struct group *group = group_of(job, rank, i);
		group->is_partial |= rs_rank_lost_ops(rank) > 0 || !rank->ops.count;
		group->has_taken_seqs |= dump->uses.items[i].taken_seqs > 0;
		group->shares_count &= !dump->uses.items[i].has_batches;
		if (last_seq_of(dump, i) || !rs_rank_lost_ops(rank))
			group->least_seq = RS_MIN(group->least_seq, last_seq_of(dump, i));
	}
}

static void survey_calls(struct job *job, const struct rs_dump *dump)
{
	const struct rs_rank *rank = &dump->rank;
	uint32_t *met_seqs = RS_NEW(uint32_t, rank->calls.count);

	RS_EACH(op, rank->ops)
		if (op->state == RS_DONE)
			met_seqs[op->call] = op->seq;
	RS_EACH(call, rank->calls) {
		struct group *group = group_of(job, rank, call->membership);
		int32_t own = dump->uses.items[call->membership].own_index;
		int32_t sender = call->kind == RS_SEND ? own : call->peer;
		if (rs_kind_synchronizes(call->kind))
			group->met_seq = RS_MAX(group->met_seq, met_seqs[call - rank->calls.items]);
		if (!rs_kind_is_p2p(call->kind))
			continue;
		group->shares_count &=
			own + call->peer == 1 && (group->sender < 0 || group->sender == sender);
		group->sender = sender;
	}
	free(met_seqs);
}

/*
 * Where counts from the start are lost, the first unfinished call of one rank is taken to meet the
 * first of the other, and finished ones stay unmatched.
 */
static void renumber(const struct job *job, struct rs_rank *rank)
{
	struct rs_map counts = { 0 };

	RS_EACH(op, rank->ops) {
		const struct rs_call *call = rs_op_call(rank, op);
		const struct group *group = group_of(job, rank, call->membership);
		bool is_message = rs_kind_is_p2p(call->kind);
		if (is_message ? group->shares_count && op->seq
			       : !group->has_taken_seqs || !group->is_partial)
			continue;
		uint64_t lane =
			is_message ? 2 * (uint64_t)(call->peer + 2) + (call->kind == RS_RECV) : 0;
		bool is_over = op->state == RS_DONE || op->state == RS_UNVERIFIED;
		op->seq =
			group->is_partial && is_over
				? 0
				: (uint32_t)++ * rs_map_at(&counts, lane << 32 | call->membership);
	}
	rs_map_fini(&counts);
}

/*
 * Marks a retired call done if all members made it and the rank went on, or if the rank made more
 * later calls than could have failed with it.
 */
static void vouch_for_retired(const struct job *job, struct rs_dump *dump)
{
	struct rs_rank *rank = &dump->rank;

	for (size_t i = 0; i + 1 < rank->ops.count; i++) {
		struct rs_op *op = &rank->ops.items[i];
		const struct rs_call *call = rs_op_call(rank, op);
		if (op->state == RS_UNVERIFIED && !rs_kind_is_p2p(call->kind) &&
		    (op->seq <= group_of(job, rank, call->membership)->least_seq ||
		     op->seq + MOST_FAILED_TOGETHER < last_seq_of(dump, call->membership)))
			op->state = RS_DONE;
	}
}

static void settle_dump(void *context, size_t index)
{
	const struct job *job = context;

	vouch_for_retired(job, &job->dumps->items[index]);
	renumber(job, &job->dumps->items[index].rank);
}

/* A dump is outdated if other ranks have finished a collective with its rank that it lacks. */
static bool is_outdated(const struct job *job, const struct rs_dump *dump)
{
	for (size_t i = 0; i < dump->uses.count; i++) {
		const struct group *group = group_of(job, &dump->rank, i);
		uint32_t last_seq = last_seq_of(dump, i);
		if (last_seq && last_seq < group->met_seq && !group->has_taken_seqs)
			return true;
	}
	return false;
}

static void mark_outdated(struct job *job, struct rs_model *model)
{
	RS_ARRAY(int32_t) outdated = { 0 };

	RS_EACH(dump, *job->dumps)
		if (!dump->rank.ends_early && is_outdated(job, dump)) {
			dump->rank.ends_early = true;
			*RS_PUSH(outdated) = dump->rank.rank;
		}
	if (outdated.count)
		rs_model_warn(model, "dumps-outdated",
			      "the job went on after the dump of %s; dump all ranks at one time",
			      rs_human_ranks(outdated.items, outdated.count).text);
	RS_CLEAR(outdated);
}

static bool was_busy(const struct rs_dump *dump)
{
	return dump->written_ns != RS_NO_TIME && dump->written_ns - RECENT_NS < dump->last_call_ns;
}

/* In dumps of a job that is getting on, some calls are always open, and none has been for long. */
static void note_motion(rs_dumps *dumps)
{
	size_t busy = 0;

	RS_EACH(dump, *dumps)
		busy += was_busy(dump);
	if (2 * busy > dumps->count)
		RS_EACH(dump, *dumps)
			dump->rank.last_seen_ns = RS_MAX(dump->written_ns, dump->last_call_ns);
}

void rs_dumps_settle_sequences(rs_dumps *dumps, struct rs_model *model)
{
	struct job job = { .dumps = dumps };

	RS_EACH(dump, *dumps) {
		survey_memberships(&job, dump);
		survey_calls(&job, dump);
	}
	rs_parallel_for(dumps->count, settle_dump, &job);
	/* Again, now that retired calls count. */
	RS_EACH(dump, *dumps)
		survey_calls(&job, dump);
	mark_outdated(&job, model);
	note_motion(dumps);
	rs_map_fini(&job.numbers);
	RS_CLEAR(job.groups);
}
