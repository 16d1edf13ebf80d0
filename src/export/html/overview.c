#include "export/html/overview.h"

#include <math.h>

#include "base/stats.h"

enum {
	MOST_SLICES = 60000,
	SHARE_LEVELS = 25, /* written as 'a' to 'z' */
};

enum activity {
	WAITING,
	TRANSFER,
	UNSPLIT,
	OPEN,
	COMPUTE,
	ACTIVITY_COUNT
};

static int64_t open_until_ns(const struct rs_page *page, const struct rs_rank *rank)
{
	return rank->last_seen_ns == RS_NO_TIME ? page->time.end_ns
						: RS_MIN(rank->last_seen_ns, page->time.end_ns);
}

struct rs_interval rs_page_op_time(const struct rs_page *page, const struct rs_rank *rank,
				   const struct rs_op *op)
{
	int64_t start_ns = op->start_ns != RS_NO_TIME ? op->start_ns : op->enqueue_ns;
	int64_t end_ns = rs_state_in_flight(op->state) ? open_until_ns(page, rank) : op->end_ns;

	return (struct rs_interval){ start_ns, RS_MAX(start_ns, end_ns) };
}

struct rs_interval rs_page_span_time(const struct rs_page *page, const struct rs_rank *rank,
				     const struct rs_span *span)
{
	bool is_drawn = span->kind != RS_SPAN_STEP && span->kind != RS_SPAN_NET &&
			span->kind != RS_SPAN_DEVICE && span->kind != RS_SPAN_WAIT &&
			(span->kind != RS_SPAN_COMM_KERNEL || !rank->ops.count);
	int64_t end_ns = span->end_ns == RS_NO_TIME ? open_until_ns(page, rank) : span->end_ns;

	return (struct rs_interval){ is_drawn ? span->start_ns : RS_NO_TIME,
				     RS_MAX(span->start_ns, end_ns) };
}

static size_t bin_of(const struct rs_overview *overview, int64_t ns)
{
	return (size_t)(rs_page_ns(overview->page, ns) / overview->bin_ns);
}

/* The middle of the step in which a rank was latest, among the steps of one column. */
static int64_t middle_of_step(const struct rs_page *page, size_t place, size_t column)
{
	const struct rs_lateness *lateness = page->lateness;
	uint64_t number = lateness->first_step + column * lateness->steps_per_column +
			  rs_lateness_row(lateness, place, RS_MEASURE_LATE)[column].step;
	struct rs_interval time = lateness->columns[column];

	RS_EACH(step, page->attempt.items[place].steps)
		if (lateness->has_steps && step->number == number)
			time = (struct rs_interval){ step->start_ns, step->end_ns };
	return time.start_ns / 2 + time.end_ns / 2;
}

/*
 * When the worst lateness was. A rank that a finding names wins, and the first column is skipped.
 */
static int64_t find_worst_ns(const struct rs_page *page)
{
	const struct rs_lateness *lateness = page->lateness;
	const struct rs_band *worst = NULL;
	size_t worst_column = 0;
	float worst_ns = 0;

	RS_EACH(band, page->bands)
		for (size_t i = lateness->column_count > 1; i < lateness->column_count; i++) {
			float ns = rs_lateness_row(lateness, band->latest, RS_MEASURE_LATE)[i].ns;
			int order = worst ? RS_COMPARE(!!band->mark, !!worst->mark) : 1;
			if (ns >= 0 && (order > 0 || (!order && ns > worst_ns))) {
				worst = band;
				worst_column = i;
				worst_ns = ns;
			}
		}
	return worst ? middle_of_step(page, worst->latest, worst_column) : RS_NO_TIME;
}

typedef RS_ARRAY(int64_t) moment_list;

static void add_start(moment_list *starts, struct rs_interval time)
{
	if (time.start_ns != RS_NO_TIME)
		*RS_PUSH(*starts) = time.start_ns;
}

static moment_list gather_starts(const struct rs_page *page)
{
	moment_list starts = { 0 };

	RS_EACH(band, page->bands) {
		const struct rs_rank *rank = &page->attempt.items[band->latest];
		RS_EACH(op, rank->ops)
			add_start(&starts, rs_page_op_time(page, rank, op));
		RS_EACH(span, rank->spans)
			add_start(&starts, rs_page_span_time(page, rank, span));
	}
	return starts;
}

static int64_t shift_ns(int64_t ns, int64_t by_ns)
{
	int64_t sum_ns;

	if (__builtin_add_overflow(ns, by_ns, &sum_ns))
		return by_ns < 0 ? INT64_MIN : INT64_MAX;
	return sum_ns;
}

/* The widest stretch around a moment in which at most `most` slices start. */
static struct rs_interval stretch_around(const moment_list *starts, int64_t ns, size_t most)
{
	double *distances_ns = RS_NEW(double, starts->count);

	for (size_t i = 0; i < starts->count; i++)
		distances_ns[i] = (double)(rs_elapsed_ns(ns, starts->items[i]) +
					   rs_elapsed_ns(starts->items[i], ns));
	int64_t reach_ns = (int64_t)fmin(rs_select(distances_ns, starts->count, most), 0x1p62);
	free(distances_ns);
	return (struct rs_interval){ shift_ns(ns, -reach_ns), shift_ns(ns, reach_ns) };
}

/* Chooses the times drawn in detail: all of a short run, or a long one's end and its worst step. */
static void choose_details(struct rs_overview *overview)
{
	const struct rs_page *page = overview->page;
	moment_list starts = gather_starts(page);
	struct rs_intervals details = { 0 };

	if (starts.count <= MOST_SLICES) {
		rs_intervals_add(&details, page->time.start_ns, page->time.end_ns);
	} else {
		bool has_worst = overview->worst_ns != RS_NO_TIME;
		struct rs_interval end = stretch_around(&starts, page->time.end_ns,
							MOST_SLICES / (has_worst ? 3 : 1));
		rs_intervals_add(&details, end.start_ns, end.end_ns);
		if (has_worst) {
			struct rs_interval worst =
				stretch_around(&starts, overview->worst_ns, MOST_SLICES * 2 / 3);
			rs_intervals_add(&details, worst.start_ns, worst.end_ns);
		}
	}
	rs_intervals_settle(&details);
	overview->details = details.items;
	overview->detail_count = details.count;
	RS_CLEAR(starts);
}

void rs_overview_init(struct rs_overview *overview, struct rs_page *page)
{
	*overview =
		(struct rs_overview){ .page = page,
				      .bin_ns = rs_page_ns(page, page->time.end_ns) / RS_BINS + 1,
				      .worst_ns = find_worst_ns(page) };
	choose_details(overview);
}

void rs_overview_fini(struct rs_overview *overview)
{
	free(overview->details);
}

bool rs_overview_has_detail(const struct rs_overview *overview, struct rs_interval time)
{
	for (size_t i = 0; time.start_ns != RS_NO_TIME && i < overview->detail_count; i++)
		if (time.end_ns >= overview->details[i].start_ns &&
		    time.start_ns <= overview->details[i].end_ns)
			return true;
	return false;
}

static void add_op(struct rs_intervals *sets, const struct rs_page *page,
		   const struct rs_rank *rank, const struct rs_op *op)
{
	struct rs_interval time = rs_page_op_time(page, rank, op);
	int64_t transfer_ns = rs_transfer_start_ns(&page->report->arrivals, rank, op);

	if (time.start_ns == RS_NO_TIME)
		return;
	if (rs_state_in_flight(op->state)) {
		rs_intervals_add(&sets[OPEN], time.start_ns, time.end_ns);
	} else if (transfer_ns == RS_NO_TIME) {
		rs_intervals_add(&sets[UNSPLIT], time.start_ns, time.end_ns);
	} else {
		rs_intervals_add(&sets[WAITING], time.start_ns, transfer_ns);
		rs_intervals_add(&sets[TRANSFER], transfer_ns, time.end_ns);
	}
}

static void put_letters(const struct rs_overview *overview, const char *key,
			const struct rs_intervals *set)
{
	uint64_t covered_ns[RS_BINS] = { 0 }, bin_ns = overview->bin_ns;
	char letters[RS_BINS + 1] = "";

	RS_EACH(time, *set) {
		uint64_t from_ns = rs_page_ns(overview->page, time->start_ns);
		uint64_t to_ns = rs_page_ns(overview->page, time->end_ns);
		size_t last = bin_of(overview, time->end_ns);
		for (size_t bin = bin_of(overview, time->start_ns); bin <= last; bin++)
			covered_ns[bin] += (bin < last ? (bin + 1) * bin_ns : to_ns) -
					   RS_MAX(from_ns, bin * bin_ns);
	}
	for (size_t bin = 0; set->count && bin < RS_BINS; bin++)
		letters[bin] = (char)('a' + lround(SHARE_LEVELS * (double)covered_ns[bin] /
						   (double)bin_ns));
	rs_json_put_string(&overview->page->json, key, letters);
}

void rs_overview_put_shares(const struct rs_overview *overview, const struct rs_rank *rank)
{
	static const char *const keys[] = { "waiting", "transfer", "unsplit", "open", "compute" };
	struct rs_intervals sets[ACTIVITY_COUNT] = { 0 };

	RS_EACH(op, rank->ops)
		add_op(sets, overview->page, rank, op);
	RS_EACH(span, rank->spans)
		if (span->kind == RS_SPAN_KERNEL && span->start_ns != RS_NO_TIME)
			rs_intervals_add(&sets[COMPUTE], span->start_ns, span->end_ns);
	for (size_t i = 0; i < ACTIVITY_COUNT; i++) {
		rs_intervals_settle(&sets[i]);
		put_letters(overview, keys[i], &sets[i]);
		rs_intervals_fini(&sets[i]);
	}
}
