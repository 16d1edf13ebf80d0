#include "analysis/tables/by_rank.h"

#include <math.h>
#include <string.h>

#include "analysis/tables/activity.h"
#include "base/parallel.h"
#include "base/stats.h"

enum {
	RECENT_INTERVALS = 4096
};

static bool has_kernel_spans(const struct rs_rank *rank)
{
	RS_EACH_OWN(span, rank->spans)
		if (span->kind == RS_SPAN_KERNEL || span->kind == RS_SPAN_COMM_KERNEL)
			return true;
	return false;
}

static void measure_time(struct rs_rank_row *row)
{
	struct rs_activity activity;

	rs_activity_init_own(&activity, row->latest);
	row->comm_ns = NAN;
	if (activity.has_kernels || activity.comm.count)
		row->comm_ns = (double)rs_intervals_length_ns(&activity.comm);
	if (activity.has_kernels) {
		row->compute_ns = (double)rs_intervals_length_ns(&activity.compute);
		row->overlap_ns = (double)rs_intervals_shared_ns(&activity.comm, &activity.compute);
		row->idle_ns = (double)(rs_intervals_extent_ns(&activity.busy) -
					rs_intervals_length_ns(&activity.busy));
		row->copy_ns = (double)rs_intervals_length_ns(&activity.busy) - row->compute_ns -
			       row->comm_ns + row->overlap_ns;
	}
	rs_activity_fini(&activity);
}

/* A set of time of which only the length is wanted, so its older part need not be kept. */
struct stretch {
	struct rs_intervals recent;
	uint64_t older_ns;
	int64_t older_end_ns;
};

/* False if it reaches back into what was not kept. */
static inline bool add_to_stretch(struct stretch *stretch, int64_t start_ns, int64_t end_ns,
				  size_t most_kept)
{
	struct rs_intervals *recent = &stretch->recent;

	rs_intervals_add(recent, start_ns, end_ns);
	if (start_ns < stretch->older_end_ns)
		return false;
	if (recent->count < most_kept)
		return true;
	rs_intervals_settle(recent);
	size_t kept = (recent->count + 7) / 8;
	recent->count -= kept;
	stretch->older_ns += rs_intervals_length_ns(recent);
	stretch->older_end_ns = recent->items[recent->count].start_ns;
	memmove(recent->items, recent->items + recent->count, kept * sizeof *recent->items);
	recent->count = kept;
	return true;
}

static double close_stretch_ns(struct stretch *stretch)
{
	rs_intervals_settle(&stretch->recent);
	double ns = stretch->recent.count
			    ? (double)(stretch->older_ns + rs_intervals_length_ns(&stretch->recent))
			    : NAN;
	rs_intervals_fini(&stretch->recent);
	return ns;
}

/* False if operations came too far out of order for so few to be kept. */
static bool measure_waiting(struct rs_rank_row *row, const struct rs_arrivals *arrivals,
			    size_t most_kept)
{
	struct stretch whole = { .older_end_ns = RS_NO_TIME }, moving = whole;
	bool is_exact = true, splits_all = true;

	RS_RESERVE(whole.recent, RS_MIN(row->latest->ops.count, most_kept));
	RS_RESERVE(moving.recent, whole.recent.capacity);
	RS_EACH_OWN(op, row->latest->ops) {
		int64_t split_ns = rs_transfer_start_ns(arrivals, row->latest, op);
		if (split_ns == RS_NO_TIME)
			splits_all &= !rs_op_is_timed(op);
		else if (is_exact)
			is_exact = add_to_stretch(&whole, op->start_ns, op->end_ns, most_kept) &&
				   add_to_stretch(&moving, split_ns, op->end_ns, most_kept);
	}
	row->transfer_ns = close_stretch_ns(&moving);
	double whole_ns = close_stretch_ns(&whole);
	row->wait_ns = whole_ns - row->transfer_ns;
	row->comm_ns = splits_all ? whole_ns : NAN;
	return is_exact;
}

struct survey {
	struct rs_by_rank *section;
	const struct rs_arrivals *arrivals;
};

static void measure_attempt(void *context, size_t index)
{
	const struct survey *survey = context;
	struct rs_rank_row *shared = &survey->section->rows.items[index];
	/* Counted on the stack, as neighbouring rows share cache lines. */
	struct rs_rank_row row = { .latest = shared->latest, .attempts = 1 };

	row.lost_ops = rs_rank_lost_ops(row.latest) -
		       (survey->arrivals->model->is_window ? row.latest->unread_ops : 0);
	memcpy(row.lost, row.latest->lost, sizeof row.lost);
	RS_EACH_OWN(op, row.latest->ops) {
		row.ops++;
		row.by_state[op->state < RS_STATE_COUNT ? op->state : RS_UNVERIFIED]++;
		row.by_source[op->source < RS_SOURCE_COUNT ? op->source : RS_SOURCE_NONE]++;
	}
	for (unsigned state = 0; state < RS_STATE_COUNT; state++)
		row.in_flight += rs_state_in_flight(state) ? row.by_state[state] : 0;
	row.extent = rs_rank_extent(row.latest);
	row.compute_ns = row.overlap_ns = row.idle_ns = row.copy_ns = NAN;
	if (!measure_waiting(&row, survey->arrivals, RECENT_INTERVALS))
		measure_waiting(&row, survey->arrivals, SIZE_MAX);
	if (isnan(row.comm_ns) || has_kernel_spans(row.latest))
		measure_time(&row);
	*shared = row;
}

static void add_counts(uint64_t *sums, const uint64_t *counts, size_t count)
{
	for (size_t i = 0; i < count; i++)
		sums[i] += counts[i];
}

static void add_attempt(struct rs_rank_row *row, const struct rs_rank_row *later)
{
	row->latest = later->latest;
	row->attempts++;
	row->ops += later->ops;
	row->in_flight += later->in_flight;
	row->lost_ops += later->lost_ops;
	add_counts(row->lost, later->lost, RS_LOST_COUNT);
	add_counts(row->by_state, later->by_state, RS_STATE_COUNT);
	add_counts(row->by_source, later->by_source, RS_SOURCE_COUNT);
	rs_add_known(&row->comm_ns, later->comm_ns);
	rs_add_known(&row->compute_ns, later->compute_ns);
	rs_add_known(&row->overlap_ns, later->overlap_ns);
	rs_add_known(&row->idle_ns, later->idle_ns);
	rs_add_known(&row->copy_ns, later->copy_ns);
	rs_add_known(&row->wait_ns, later->wait_ns);
	rs_add_known(&row->transfer_ns, later->transfer_ns);
	rs_extent_cover(&row->extent, later->extent.start_ns);
	rs_extent_cover(&row->extent, later->extent.end_ns);
}

/* Every window knows of the same attempts and losses, except for damage. */
void rs_rank_row_add_window(struct rs_rank_row *row, const struct rs_rank_row *later)
{
	uint64_t damaged = row->lost[RS_LOST_OPS_DAMAGED];

	add_attempt(row, later);
	row->attempts = later->attempts;
	memcpy(row->lost, later->lost, sizeof row->lost);
	row->lost[RS_LOST_OPS_DAMAGED] += damaged;
	row->lost_ops = later->lost_ops + damaged;
}

/* The model's ranks are in the order of attempts, so their addresses are too. */
static int by_rank_then_attempt(const void *left, const void *right)
{
	const struct rs_rank *a = ((const struct rs_rank_row *)left)->latest;
	const struct rs_rank *b = ((const struct rs_rank_row *)right)->latest;

	return a->rank != b->rank ? RS_COMPARE(a->rank, b->rank) : RS_COMPARE(a, b);
}

void rs_by_rank_init(struct rs_by_rank *section, const struct rs_arrivals *arrivals)
{
	struct survey survey = { section, arrivals };
	size_t kept = 0;

	*section = (struct rs_by_rank){ 0 };
	RS_EACH(rank, arrivals->model->ranks)
		if (!rank->is_hidden)
			*RS_PUSH(section->rows) = (struct rs_rank_row){ .latest = rank };
	rs_parallel_for(section->rows.count, measure_attempt, &survey);
	RS_SORT(section->rows, by_rank_then_attempt);

	struct rs_rank_row *rows = section->rows.items;
	RS_EACH(row, section->rows) {
		if (kept && rows[kept - 1].latest->rank == row->latest->rank)
			add_attempt(&rows[kept - 1], row);
		else
			rows[kept++] = *row;
	}
	section->rows.count = kept;
}

void rs_by_rank_fini(struct rs_by_rank *section)
{
	RS_CLEAR(section->rows);
}
