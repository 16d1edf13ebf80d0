/*
 * One clock for all hosts, from the operations themselves. No rank leaves an all-reduce before the
 * last has entered, and all leave it together. Starting from the lowest rank's clock, each round
 * aligns the clocks that share operations with those already aligned.
 */
#include <math.h>

#include "base/parallel.h"
#include "base/text.h"
#include "model/clock_map.h"
#include "model/clock_queue.h"
#include "model/ends.h"
#include "model/join.h"

enum {
	ENOUGH_SAMPLES = 2000, /* beyond these, further ranks of a host are not asked */
	LEAST_GOOD_SAMPLES = 6,
};

/* Operations that span the run show the drift too, so those of its start alone come second. */
static const struct way {
	bool uses_messages;
	double least_coverage;
} ways[RS_CLOCK_WAYS] = { { false, 0.5 }, { true, 0.5 }, { false, 0 }, { true, 0 } };

/* An instance as an aligned rank saw it. */
struct anchor {
	int64_t start_ns, end_ns;
	float error_ns;
	uint32_t writer; /* the rank's place in the attempt, plus one; 0 for none */
};

struct clock {
	RS_ARRAY(uint32_t) ranks; /* places in the attempt */
	struct rs_clock_map map;
	bool is_aligned;
};

struct alignment {
	struct rs_model *model;
	struct rs_attempt attempt;
	struct anchor *anchors;
	RS_ARRAY(struct clock) clocks;
	int64_t origin_ns;
	double middle_ns;
	struct rs_clock_queue queue;
	size_t unaligned;
	/* Of the present round. */
	struct way way;
	rs_clock_list tried;
};

typedef RS_ARRAY(struct rs_clock_sample) samples;

static inline struct anchor *anchor_of(const struct alignment *alignment,
				       const struct rs_rank *rank, const struct rs_op *op)
{
	size_t instance = op->state == RS_DONE && rs_op_has_duration(op) ? rs_op_instance(rank, op)
									 : RS_NO_INSTANCE;

	return instance == RS_NO_INSTANCE ? NULL : &alignment->anchors[instance];
}

static void write_anchors(struct alignment *alignment, uint32_t place, bool overwrites)
{
	const struct rs_rank *rank = &alignment->attempt.items[place];

	RS_EACH(op, rank->ops) {
		struct anchor *anchor = anchor_of(alignment, rank, op);
		if (!anchor || (anchor->writer && !overwrites))
			continue;
		*anchor = (struct anchor){ op->start_ns, op->end_ns, (float)rank->clock_error_ns,
					   place + 1 };
		if (!overwrites)
			rs_clock_queue_wake(&alignment->queue, rs_op_call(rank, op)->lane);
	}
}

/* Whether it leaves most shared operations before the writer of their anchors enters, or the
 * reverse. */
static bool contradicts(const struct alignment *alignment, const struct rs_rank *rank,
			uint32_t writer)
{
	enum {
		SLACK_NS = 50000
	};
	size_t shared = 0, impossible = 0;

	RS_EACH(op, rank->ops) {
		const struct anchor *anchor = anchor_of(alignment, rank, op);
		if (!anchor || anchor->writer != writer + 1 ||
		    !rs_kind_synchronizes(rs_op_call(rank, op)->kind))
			continue;
		shared++;
		impossible += op->end_ns + SLACK_NS < anchor->start_ns ||
			      anchor->end_ns + SLACK_NS < op->start_ns;
	}
	return impossible * 4 > shared;
}

static const char *clock_name(const struct rs_rank *rank)
{
	return rank->clock ? rank->clock : rank->host;
}

/* Other tools' traces only name the host, if that, and their clocks may differ all the same. */
static void find_clocks(struct alignment *alignment)
{
	struct rs_map numbers = { 0 };
	uint32_t anchored = RS_NONE;

	for (uint32_t place = 0; place < alignment->attempt.count; place++) {
		const struct rs_rank *rank = &alignment->attempt.items[place];
		size_t number =
			rs_map_number(&numbers, clock_name(rank) ? (uintptr_t)clock_name(rank)
								 : ~(uint64_t)place);
		if (number < alignment->clocks.count && !rank->clock) {
			uint32_t first = alignment->clocks.items[number].ranks.items[0];
			if (anchored != first)
				write_anchors(alignment, anchored = first, true);
			if (contradicts(alignment, rank, first))
				number = rs_map_number(&numbers, ~(uint64_t)place);
		}
		if (number == alignment->clocks.count)
			*RS_PUSH(alignment->clocks) = (struct clock){ 0 };
		*RS_PUSH(alignment->clocks.items[number].ranks) = place;
	}
	for (size_t i = 0; anchored != RS_NONE && i < alignment->model->instance_count; i++)
		alignment->anchors[i].writer = 0;
	rs_map_fini(&numbers);
}

/* Returns the share of the rank's run that its samples span. */
static double gather(const struct alignment *alignment, const struct rs_rank *rank, samples *all,
		     double *inherited_ns)
{
	const struct rs_op *first = NULL, *last = NULL;

	RS_EACH(op, rank->ops) {
		unsigned kind = rs_op_call(rank, op)->kind;
		bool is_used = alignment->way.uses_messages
				       ? rs_kind_is_p2p(kind) || kind == RS_ALL_TO_ALL
				       : rs_kind_synchronizes(kind);
		const struct anchor *anchor = is_used ? anchor_of(alignment, rank, op) : NULL;
		if (!anchor || !anchor->writer)
			continue;
		/* A send may end before its receive begins. */
		*RS_PUSH(*all) = (struct rs_clock_sample){
			.job_ns = (double)(anchor->end_ns - alignment->origin_ns),
			.offset_ns = (double)(op->end_ns - anchor->end_ns),
			.least_ns = kind == RS_RECV ? -INFINITY
						    : (double)(op->start_ns - anchor->end_ns),
			.most_ns = kind == RS_SEND ? INFINITY
						   : (double)(op->end_ns - anchor->start_ns),
		};
		*inherited_ns = RS_MAX(anchor->error_ns, *inherited_ns);
		first = first ? first : op;
		last = op;
	}
	return first ? (double)(last - first + 1) / (double)rank->ops.count : 0;
}

static inline void shift(const struct alignment *alignment, const struct rs_clock_map *map,
			 struct rs_clock_cursor *cursor, int64_t *ns)
{
	if (*ns != RS_NO_TIME)
		*ns -= rs_clock_map_offset(map, cursor, (double)(*ns - alignment->origin_ns));
}

static inline void shift_pair(const struct alignment *alignment, const struct rs_clock_map *map,
			      struct rs_clock_cursor *cursor, int64_t *start_ns, int64_t *end_ns)
{
	shift(alignment, map, cursor, start_ns);
	shift(alignment, map, cursor, end_ns);
	if (*end_ns != RS_NO_TIME)
		*end_ns = RS_MAX(*end_ns, *start_ns);
}

static void apply(const struct alignment *alignment, const struct rs_clock_map *map,
		  struct rs_rank *rank)
{
	struct rs_clock_cursor calls = { 0, -INFINITY }, work = calls, spans = calls;

	shift(alignment, map, &calls, &rank->began_ns);
	RS_EACH(op, rank->ops) {
		shift(alignment, map, &calls, &op->enqueue_ns);
		shift_pair(alignment, map, &work, &op->start_ns, &op->end_ns);
	}
	RS_EACH(span, rank->spans)
		shift_pair(alignment, map, &spans, &span->start_ns, &span->end_ns);
	RS_EACH(stack, rank->samples.stacks)
		shift_pair(alignment, map, &spans, &stack->start_ns, &stack->end_ns);
	RS_EACH(reading, rank->samples.readings)
		shift_pair(alignment, map, &spans, &reading->start_ns, &reading->end_ns);
	if (rank->samples.exception.text)
		shift(alignment, map, &spans, &rank->samples.exception.raised_ns);
	RS_EACH(link, rank->links)
		shift(alignment, map, &work, &link->progress_ns);
	RS_EACH(membership, rank->memberships)
		shift(alignment, map, &work, &membership->closed_ns);
	shift(alignment, map, &work, &rank->last_seen_ns);
	shift(alignment, map, &work, &rank->last_beat_ns);
	rank->clock_offset_ns = rs_clock_map_offset_at(map, alignment->middle_ns);
	rank->clock_error_ns = map->error_ns;
}

static void try_clock(void *context, size_t index)
{
	struct alignment *alignment = context;
	struct clock *clock = &alignment->clocks.items[alignment->tried.items[index]];
	double inherited_ns = 0, coverage = 0;
	samples all = { 0 };

	RS_EACH(place, clock->ranks)
		if (all.count < ENOUGH_SAMPLES || coverage < 0.5)
			coverage =
				fmax(coverage, gather(alignment, &alignment->attempt.items[*place],
						      &all, &inherited_ns));
	if (all.count < LEAST_GOOD_SAMPLES)
		coverage /= 4;
	if (all.count && coverage >= alignment->way.least_coverage) {
		rs_clock_map_fit(&clock->map, all.items, all.count, !alignment->way.uses_messages);
		clock->map.error_ns += inherited_ns;
		clock->is_aligned = isfinite(clock->map.error_ns);
		RS_EACH(place, clock->ranks)
			if (clock->is_aligned)
				apply(alignment, &clock->map, &alignment->attempt.items[*place]);
		RS_CLEAR(clock->map.pieces);
	}
	RS_CLEAR(all);
}

static int compare_numbers(const void *left, const void *right)
{
	return RS_COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

static void keep_tried(struct alignment *alignment, bool is_aligned)
{
	size_t kept = 0;

	RS_EACH(number, alignment->tried)
		if (alignment->clocks.items[*number].is_aligned == is_aligned)
			alignment->tried.items[kept++] = *number;
	alignment->tried.count = kept;
}

static void spread_anchors(struct alignment *alignment, const struct clock *clock)
{
	RS_EACH(place, clock->ranks)
		if (alignment->unaligned)
			write_anchors(alignment, *place, false);
}

/* True if it has aligned any. */
static bool run_round(struct alignment *alignment, unsigned way)
{
	alignment->way = ways[way];
	alignment->tried = rs_clock_queue_take(&alignment->queue, way);
	keep_tried(alignment, false);
	/* An instance keeps its first anchor, which should be the lowest rank's. */
	RS_SORT(alignment->tried, compare_numbers);
	rs_parallel_for(alignment->tried.count, try_clock, alignment);
	keep_tried(alignment, true);
	bool has_aligned = alignment->tried.count;
	alignment->unaligned -= alignment->tried.count;
	RS_EACH(number, alignment->tried)
		spread_anchors(alignment, &alignment->clocks.items[*number]);
	RS_CLEAR(alignment->tried);
	return has_aligned;
}

static void watch_lanes(struct alignment *alignment, uint32_t number)
{
	RS_EACH(place, alignment->clocks.items[number].ranks)
		RS_EACH(call, alignment->attempt.items[*place].calls)
			if (call->lane != RS_NONE)
				rs_clock_queue_watch(&alignment->queue, number, call->lane);
}

static void find_middle(struct alignment *alignment)
{
	int64_t first_ns = INT64_MAX, last_ns = RS_NO_TIME;

	RS_EACH(op, alignment->attempt.items[0].ops)
		if (rs_op_is_timed(op)) {
			first_ns = RS_MIN(first_ns, op->start_ns);
			last_ns = RS_MAX(last_ns, op->end_ns);
		}
	alignment->origin_ns = last_ns == RS_NO_TIME ? 0 : first_ns;
	alignment->middle_ns = last_ns == RS_NO_TIME ? 0 : (double)(last_ns - first_ns) / 2;
}

static void warn_of_clocks(struct alignment *alignment)
{
	RS_ARRAY(int32_t) adrift = { 0 };
	bool has_times = false;

	RS_EACH(rank, alignment->attempt)
		if (isnan(rank->clock_error_ns)) {
			*RS_PUSH(adrift) = rank->rank;
			has_times |= rank->ops.count && rs_op_is_timed(rank->ops.items);
		}
	if (has_times)
		rs_model_warn(alignment->model, "clocks-unaligned",
			      "no finished operation ties the clock of %s to rank %d's, so their "
			      "times are as recorded, and nobody is blamed for being slow",
			      rs_human_ranks(adrift.items, adrift.count).text,
			      alignment->attempt.items[0].rank);
	RS_EACH(clock, alignment->clocks)
		if (clock->map.steps)
			rs_model_warn(alignment->model, "clock-stepped",
				      "the clock of rank %d was stepped against rank %d's; its "
				      "times have been mended",
				      alignment->attempt.items[clock->ranks.items[0]].rank,
				      alignment->attempt.items[0].rank);
	RS_CLEAR(adrift);
}

static void align_attempt(struct alignment *alignment)
{
	find_clocks(alignment);
	find_middle(alignment);
	for (uint32_t number = 1; number < alignment->clocks.count; number++)
		watch_lanes(alignment, number);
	RS_EACH(first, alignment->clocks) {
		first->is_aligned = true;
		alignment->unaligned = alignment->clocks.count - 1;
		RS_EACH(place, first->ranks)
			alignment->attempt.items[*place].clock_offset_ns =
				alignment->attempt.items[*place].clock_error_ns = 0;
		spread_anchors(alignment, first);
		break;
	}
	for (unsigned way = 0; way < RS_CLOCK_WAYS;)
		way = run_round(alignment, way) ? 0 : way + 1;
	warn_of_clocks(alignment);
	RS_EACH(clock, alignment->clocks)
		RS_CLEAR(clock->ranks);
	RS_CLEAR(alignment->clocks);
}

void rs_join_clocks(struct rs_model *model)
{
	/* Untouched, as for a job on one host, the anchors take no memory. */
	struct alignment alignment = { .model = model,
				       .anchors = RS_NEW(struct anchor, model->instance_count) };

	rs_clock_queue_init(&alignment.queue, model->lanes.count);
	while (rs_model_next_attempt(model, &alignment.attempt))
		align_attempt(&alignment);
	rs_clock_queue_fini(&alignment.queue);
	free(alignment.anchors);
}
