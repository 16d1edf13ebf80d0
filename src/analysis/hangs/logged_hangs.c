/* A hang, by the timeouts in a log: who waited in what, and who did not. */
#include "analysis/hangs/context.h"

enum {
	RANKS_A_SMALL_NODE = 4,
	MOST_SILENT_SHARE = 8, /* over an eighth of a job is seldom absent at once */
};

struct roll {
	const struct rs_statement *first; /* the earliest call that timed out */
	rs_rank_list waiters;
	rs_rank_list silent, behind; /* of the others: with no word; and with too few calls made */
	size_t nameless;
	bool has_one_call, has_ended;
};

static bool is_call(const struct rs_statement *said)
{
	return (said->kind == RS_SAID_TIMEOUT || said->kind == RS_SAID_CALL) && said->seq &&
	       said->op && !rs_kind_is_p2p(said->op) && said->rank >= 0;
}

/* 0 where the group is unknown. */
static uint64_t instance_of(const struct rs_statement *said)
{
	if (!is_call(said) || !(said->group || said->is_on_default_group))
		return 0;
	return rs_hash_mix(said->is_on_default_group ? 0 : (uintptr_t)said->group, said->seq);
}

/* The members of a gather, a scatter or an all-to-all may pass different sizes. */
static uint64_t signature_of(const struct rs_statement *said)
{
	bool has_one_size =
		said->op != RS_ALL_TO_ALL && said->op != RS_GATHER && said->op != RS_SCATTER;

	return rs_hash_mix(said->op, has_one_size ? said->elements : 0);
}

static uint64_t find_disputed(const struct rs_hang_context *hang)
{
	struct rs_map signatures = { 0 };
	uint64_t disputed = 0;

	RS_EACH(said, hang->model->statements.all)
		if (!disputed && instance_of(said)) {
			uint64_t *known = rs_map_at(&signatures, instance_of(said));
			disputed = *known && *known != signature_of(said) ? instance_of(said) : 0;
			*known = signature_of(said);
		}
	rs_map_fini(&signatures);
	return disputed;
}

struct side {
	const struct rs_statement *said;
	rs_rank_list ranks;
};

static int compare_sides(const void *left, const void *right)
{
	const struct side *a = left, *b = right;

	return a->ranks.count != b->ranks.count ? RS_COMPARE(b->ranks.count, a->ranks.count)
						: RS_COMPARE(a->ranks.items[0], b->ranks.items[0]);
}

static bool has_launcher_spoken(const struct rs_hang_context *hang)
{
	return rs_first_said(hang, RS_SAID_EXIT) || rs_first_said(hang, RS_SAID_DISMISSAL) ||
	       rs_first_said(hang, RS_SAID_STOP);
}

/* Without a stated size, the highest rank seen stands for it only once the job has ended. */
static bool may_lack_ranks(const struct rs_hang_context *hang, size_t heard)
{
	const struct rs_statements *statements = &hang->model->statements;

	return heard < (size_t)statements->world_size ||
	       (!statements->knows_world_size && !has_launcher_spoken(hang));
}

static bool judge_mismatch(struct rs_hang_context *hang)
{
	struct rs_diagnosis *diagnosis = hang->diagnosis;
	uint64_t disputed = find_disputed(hang);
	RS_ARRAY(struct side) sides = { 0 };
	struct rs_map numbers = { 0 };
	size_t heard = 0;

	RS_EACH(said, hang->model->statements.all)
		if (disputed && instance_of(said) == disputed) {
			size_t number = rs_map_number(&numbers, signature_of(said));
			while (sides.count <= number)
				*RS_PUSH(sides) = (struct side){ said };
			*RS_PUSH(sides.items[number].ranks) = said->rank;
		}
	rs_map_fini(&numbers);
	if (sides.count < 2) {
		RS_CLEAR(sides);
		return false;
	}
	RS_EACH(side, sides) {
		rs_ranks_settle(&side->ranks);
		heard += side->ranks.count;
	}
	RS_SORT(sides, compare_sides);
	const struct side *most = sides.items, *odd = most + 1;
	diagnosis->is_tie = most->ranks.count == odd->ranks.count;
	struct rs_finding *finding = rs_conclude(
		hang,
		most->said->op == odd->said->op ? RS_VERDICT_SIZE_MISMATCH : RS_VERDICT_OP_MISMATCH,
		RS_FOUND_LOGGED_MISMATCH, &odd->ranks, NULL);
	finding->others = rs_ranks_copy(&most->ranks);
	finding->said = odd->said;
	finding->other_said = most->said;
	/* A log that is cut short may lack the ranks that would break a tie. */
	bool is_partial =
		diagnosis->is_tie && may_lack_ranks(hang, heard) && most->said->is_on_default_group;
	finding->tie_break = diagnosis->is_tie ? RS_TIE_UNBROKEN : RS_TIE_NONE;
	diagnosis->cause.failure = most->said->op != odd->said->op || odd->said->elements <= 1 ||
						   most->said->elements <= 1
					   ? RS_FAILURE_BRANCH
					   : RS_FAILURE_UNKNOWN;
	rs_quote(hang, odd->said);
	RS_EACH(side, sides) {
		RS_EACH(rank, side->ranks)
			if (!is_partial && (side != most || diagnosis->is_tie))
				*RS_PUSH(diagnosis->culprits) = *rank;
		rs_quote(hang, side->said);
	}
	RS_EACH(side, sides)
		RS_CLEAR(side->ranks);
	rs_ranks_settle(&diagnosis->culprits);
	RS_CLEAR(sides);
	return true;
}

/* One that the job caught is no failure. */
static const struct rs_statement *first_fatal(const struct rs_hang_context *hang,
					      enum rs_statement_kind kind)
{
	bool has_exit = rs_first_said(hang, RS_SAID_EXIT);

	RS_EACH(said, hang->model->statements.all)
		if (said->kind == kind && (said->is_fatal || has_exit))
			return said;
	return NULL;
}

static bool judge_by_one_line(struct rs_hang_context *hang, enum rs_statement_kind kind,
			      enum rs_verdict verdict, enum rs_failure failure)
{
	const struct rs_statement *said = first_fatal(hang, kind);

	if (!said)
		return false;
	rs_conclude(hang, verdict, RS_FOUND_LOGGED_FAILURE, NULL, NULL)->said = said;
	hang->diagnosis->cause.failure = failure;
	rs_quote(hang, said);
	return true;
}

/* Two ranks on two hosts that each gave up on a peer are the ends of one link. */
static bool judge_link(struct rs_hang_context *hang)
{
	rs_rank_list *ends = &hang->diagnosis->culprits;
	bool is_one_host = true;

	if (!judge_by_one_line(hang, RS_SAID_DEAD_LINK, RS_VERDICT_STALLED, RS_FAILURE_NETWORK))
		return false;
	const struct rs_statement *first = hang->diagnosis->finding.said, *other = NULL;
	RS_EACH(said, hang->model->statements.all)
		if (said->kind == RS_SAID_DEAD_LINK) {
			*RS_PUSH(*ends) = said->rank;
			is_one_host &= said->host == first->host;
			other = other || said->host == first->host ? other : said;
		}
	rs_ranks_settle(ends);
	ends->count = ends->count == 2 && !is_one_host ? 2 : 0;
	hang->diagnosis->is_tie = ends->count;
	rs_quote(hang, other);
	return true;
}

static void sort_the_others(const struct rs_hang_context *hang, struct roll *roll)
{
	const struct rs_statements *statements = &hang->model->statements;
	struct rs_map enqueued = { 0 };

	RS_EACH(said, statements->all)
		if (said->kind == RS_SAID_COUNTS && roll->first->is_on_default_group &&
		    is_call(roll->first))
			*rs_map_at(&enqueued, (uint64_t)said->rank) = said->seq;
	for (int32_t rank = 0; rank < statements->world_size; rank++) {
		const uint64_t *count = rs_map_find(&enqueued, (uint64_t)rank);
		if (!rs_ranks_have(&roll->waiters, rank) && (!count || *count < roll->first->seq))
			*RS_PUSH(*(count ? &roll->behind : &roll->silent)) = rank;
	}
	rs_map_fini(&enqueued);
}

static struct roll list_absentees(const struct rs_hang_context *hang,
				  const struct rs_statement *first)
{
	struct roll roll = { first, .has_one_call = true, .has_ended = has_launcher_spoken(hang) };

	RS_EACH(said, hang->model->statements.all) {
		if (said->kind != RS_SAID_TIMEOUT && said->kind != RS_SAID_LOST_PEER)
			continue;
		*RS_PUSH(roll.waiters) = said->rank;
		roll.nameless += said->rank < 0 && said->kind == RS_SAID_TIMEOUT;
		if (said->kind == RS_SAID_LOST_PEER || !said->seq)
			continue;
		roll.has_one_call &= said->seq == first->seq;
		if (!roll.first->seq ||
		    (said->is_on_default_group && is_call(said) &&
		     (!roll.first->is_on_default_group || said->seq < roll.first->seq)))
			roll.first = said;
	}
	rs_ranks_settle(&roll.waiters);
	sort_the_others(hang, &roll);
	return roll;
}

/* In a broadcast or a reduction some members may finish and go on, so only the root must come. */
static bool needs_them(const struct roll *roll)
{
	unsigned op = roll->first->op;

	return !op || rs_kind_is_p2p(op) || op == RS_ALL_TO_ALL || rs_kind_synchronizes(op) ||
	       (roll->silent.count == 1 && roll->silent.items[0] == 0 && roll->has_one_call);
}

/* Whether the silent ranks are to blame: just one, or a few in a row, as when a node is gone. */
static bool is_silence_proof(const struct rs_hang_context *hang, const struct roll *roll)
{
	const struct rs_statements *statements = &hang->model->statements;
	const rs_rank_list *silent = &roll->silent;
	bool is_one_file = true;

	if (!roll->has_ended || roll->nameless || statements->may_hide_ranks || !needs_them(roll))
		return false;
	RS_EACH(said, statements->all)
		is_one_file &= said->path == roll->first->path;
	return silent->count == 1 ||
	       (is_one_file &&
		silent->count <= (size_t)statements->world_size / MOST_SILENT_SHARE &&
		silent->items[silent->count - 1] - silent->items[0] < (int32_t)silent->count);
}

static void quote_the_absent(struct rs_hang_context *hang, const rs_rank_list *absent)
{
	const struct rs_statement *own = NULL;

	RS_EACH(said, hang->model->statements.all)
		own = !own && said->rank == absent->items[0] ? said : own;
	rs_quote(hang, own ? own : rs_first_said(hang, RS_SAID_DISMISSAL));
}

static void conclude_on_roll(struct rs_hang_context *hang, const struct roll *roll)
{
	const struct rs_statements *statements = &hang->model->statements;
	bool is_behind = roll->behind.count && !roll->silent.count && !roll->nameless &&
			 (roll->behind.count == 1 || roll->has_ended);
	bool is_silent = roll->silent.count && !roll->behind.count && is_silence_proof(hang, roll);
	/* Jobs of 3 or 7 ranks are rarer than a last rank that said nothing. */
	bool may_lack_last =
		!statements->knows_world_size &&
		statements->world_size % RANKS_A_SMALL_NODE == RANKS_A_SMALL_NODE - 1 &&
		!rs_first_said(hang, RS_SAID_EXIT);
	bool have_all_come =
		!roll->silent.count && !roll->behind.count && !roll->nameless && !may_lack_last &&
		roll->waiters.count > 1 &&
		(roll->has_ended || statements->knows_world_size || !statements->may_hide_ranks);
	rs_rank_list others = rs_ranks_copy(&roll->silent);

	RS_EACH(rank, roll->behind)
		*RS_PUSH(others) = *rank;
	rs_ranks_settle(&others);
	struct rs_finding *finding =
		is_behind || is_silent ? rs_conclude(hang, RS_VERDICT_ABSENT,
						     RS_FOUND_LOGGED_ABSENCE, &others, NULL)
		: have_all_come || (!needs_them(roll) && roll->has_ended && roll->waiters.count > 1)
			? rs_conclude(hang, RS_VERDICT_STALLED, RS_FOUND_LOGGED_STALL, &others,
				      NULL)
			: rs_conclude(hang, RS_VERDICT_UNKNOWN, RS_FOUND_LOGGED_SUSPECTS, &others,
				      NULL);
	finding->said = roll->first;
	finding->others = rs_ranks_copy(&roll->waiters);
	finding->lacks_data = !roll->has_ended;
	rs_quote(hang, roll->first);
	if (is_behind || is_silent) {
		hang->diagnosis->culprits = rs_ranks_copy(&others);
		quote_the_absent(hang, &others);
	}
	rs_quote(hang, rs_first_said(hang, RS_SAID_XID));
	RS_CLEAR(others);
}

bool rs_judge_logged_hang(struct rs_hang_context *hang)
{
	const struct rs_statement *timeout = first_fatal(hang, RS_SAID_TIMEOUT);

	if (judge_mismatch(hang) ||
	    judge_by_one_line(hang, RS_SAID_CALL, RS_VERDICT_OP_MISMATCH, RS_FAILURE_UNKNOWN) ||
	    judge_by_one_line(hang, RS_SAID_WRONG_SIZE, RS_VERDICT_SIZE_MISMATCH,
			      RS_FAILURE_UNKNOWN) ||
	    judge_link(hang) ||
	    (!(timeout && timeout->seq) &&
	     judge_by_one_line(hang, RS_SAID_NO_SETUP, RS_VERDICT_FAILED, RS_FAILURE_SETUP)))
		return true;
	if (!timeout)
		return false;
	struct roll roll = list_absentees(hang, timeout);
	conclude_on_roll(hang, &roll);
	RS_CLEAR(roll.waiters);
	RS_CLEAR(roll.silent);
	RS_CLEAR(roll.behind);
	return true;
}
