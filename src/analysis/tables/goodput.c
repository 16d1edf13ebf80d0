#include "analysis/tables/goodput.h"

#include <math.h>
#include <string.h>

#include "base/stats.h"

/* Another host would not cure the program's own faults. */
static bool may_be_hosts_fault(const struct rs_diagnosis *diagnosis)
{
	switch (diagnosis->cause.failure) {
	case RS_FAILURE_UNKNOWN:
		return diagnosis->verdict == RS_VERDICT_DIED ||
		       diagnosis->verdict == RS_VERDICT_STALLED;
	case RS_FAILURE_HOST_MEMORY:
	case RS_FAILURE_GPU_FAULT:
	case RS_FAILURE_NETWORK:
	case RS_FAILURE_SIGNAL:
	case RS_FAILURE_GPU_BLOCKED:
		return rs_verdict_is_fault(diagnosis->verdict);
	default:
		return false;
	}
}

static void blame_hosts(struct rs_goodput *goodput, const struct rs_attempt_row *row,
			struct rs_map *numbers)
{
	const rs_rank_list *culprits = &row->diagnosis.culprits;

	if (!may_be_hosts_fault(&row->diagnosis) || culprits->count == row->attempt.count)
		return;
	RS_EACH(culprit, *culprits) {
		const struct rs_rank *rank = rs_attempt_rank(&row->attempt, *culprit);
		if (!rank || !rank->host)
			continue;
		size_t number = rs_map_number(numbers, (uintptr_t)rank->host);
		while (goodput->hosts.count <= number)
			*RS_PUSH(goodput->hosts) = (struct rs_faulty_host){ rank->host };
		struct rs_faulty_host *host = &goodput->hosts.items[number];
		if (!host->attempts.count ||
		    host->attempts.items[host->attempts.count - 1] != row->attempt.number)
			*RS_PUSH(host->attempts) = row->attempt.number;
	}
}

static int compare_hosts(const void *left, const void *right)
{
	const struct rs_faulty_host *a = left, *b = right;

	return a->attempts.count != b->attempts.count
		       ? RS_COMPARE(b->attempts.count, a->attempts.count)
		       : strverscmp(a->host, b->host);
}

static void add_row(struct rs_goodput *goodput, const struct rs_model *model,
		    const struct rs_attempt *attempt, bool is_last)
{
	struct rs_attempt_row *row = RS_PUSH(goodput->attempts);

	*row = (struct rs_attempt_row){ *attempt, RS_NEW(struct rs_model, 1),
					.time = { RS_NO_TIME, RS_NO_TIME },
					.first_step = RS_NO_STEP };
	memcpy(row->view, model, sizeof *model);
	row->view->ranks.items = attempt->items;
	row->view->ranks.count = attempt->count;
	if (!is_last)
		row->view->statements = (struct rs_statements){ 0 };
	rs_diagnose(row->view, 0, &row->diagnosis);
	RS_EACH(rank, *attempt) {
		rs_extent_cover(&row->time, rank->began_ns);
		rs_extent_cover(&row->time, rank->last_seen_ns);
	}
}

void rs_goodput_init(struct rs_goodput *goodput, const struct rs_model *model)
{
	int32_t last = rs_model_last_attempt(model).number;
	struct rs_map numbers = { 0 };
	bool has_other_hosts = false;

	*goodput = (struct rs_goodput){ .total_ns = NAN };
	for (struct rs_attempt attempt = { 0 };
	     !model->is_cut && rs_model_next_attempt(model, &attempt) && attempt.number <= last;)
		add_row(goodput, model, &attempt, attempt.number == last);
	RS_EACH(row, goodput->attempts) {
		blame_hosts(goodput, row, &numbers);
		/* A rank that has left may linger after the others have started again. */
		if (row + 1 < row_end && row[1].time.start_ns > row->time.start_ns)
			row->time.end_ns = RS_MIN(row->time.end_ns, row[1].time.start_ns);
	}
	RS_EACH(rank, model->ranks)
		has_other_hosts |= rank->host != model->ranks.items->host;
	RS_EACH(host, goodput->hosts)
		host->is_excluded = has_other_hosts && host->attempts.count > 1;
	RS_SORT(goodput->hosts, compare_hosts);
	rs_map_fini(&numbers);
}

static const struct rs_rank *numbering_rank(const struct rs_attempt *attempt)
{
	RS_EACH(rank, *attempt)
		if (rank->knows_step_offset)
			return rank;
	return NULL;
}

static bool lacks_beginning(const struct rs_attempt *attempt, const struct rs_step_run *first)
{
	RS_EACH(rank, *attempt)
		if (rank->lost[RS_LOST_OPS_DISK_LIMIT] && first->has_detail)
			return true;
	return false;
}

static double usual_step_ns(const struct rs_step_run *runs, size_t count)
{
	double *values = RS_NEW(double, count);

	for (size_t i = 0; i < count; i++)
		values[i] = runs[i].total_ns / (double)runs[i].count;
	double ns = rs_median(values, count);
	free(values);
	return ns;
}

/* `resumed` is the job's own number of the first step that a later attempt did again. */
static void account_steps(struct rs_attempt_row *row, const struct rs_step_run *run, int64_t offset,
			  uint64_t resumed)
{
	uint64_t end = run->first + run->count + (uint64_t)offset;
	uint64_t repeated = end > resumed ? RS_MIN(end - resumed, run->count) : 0;
	double ns = run->total_ns - run->checkpoint_ns,
	       share = (double)repeated / (double)run->count;

	row->steps += run->count;
	row->repeated_steps += repeated;
	row->ns[RS_USE_CHECKPOINTS] += run->checkpoint_ns;
	row->ns[RS_USE_REPEATED] += share * ns;
	row->ns[RS_USE_USEFUL] += (1 - share) * ns;
}

/* The first step counts as a usual one, and the rest of its time as start-up. */
static void account_attempt(struct rs_attempt_row *row, const struct rs_step_run *runs,
			    size_t count, uint64_t resumed, bool is_first)
{
	const struct rs_rank *numbering = numbering_rank(&row->attempt);
	int64_t offset = numbering ? numbering->step_offset : 0;
	double left_ns = (double)rs_elapsed_ns(row->time.start_ns, row->time.end_ns);

	if (!count) {
		row->ns[RS_USE_START_UP] = left_ns;
		return;
	}
	double early_ns = (double)rs_elapsed_ns(row->time.start_ns, runs->time.start_ns);
	struct rs_step_run first = { .first = runs->first - 1,
				     1,
				     .total_ns = fmin(usual_step_ns(runs, count), early_ns) };
	row->first_step = numbering ? first.first + (uint64_t)offset : RS_NO_STEP;
	resumed = numbering || is_first ? resumed : RS_NO_STEP;
	account_steps(row, &first, offset, resumed);
	for (size_t i = 0; i < count; i++)
		account_steps(row, &runs[i], offset, resumed);
	if (!lacks_beginning(&row->attempt, runs))
		row->ns[RS_USE_START_UP] = early_ns - first.total_ns;
	if (row->diagnosis.verdict != RS_VERDICT_HEALTHY)
		row->ns[RS_USE_HANGING] =
			(double)rs_elapsed_ns(runs[count - 1].time.end_ns, row->time.end_ns);
	for (int use = 0; use < RS_USE_OTHER; use++)
		left_ns -= row->ns[use];
	row->ns[RS_USE_OTHER] = fmax(left_ns, 0);
}

void rs_goodput_account(struct rs_goodput *goodput, const struct rs_history *history)
{
	const struct rs_step_run *runs = history->runs.items;
	struct rs_attempt_row *rows = goodput->attempts.items;
	size_t end = history->runs.count;
	uint64_t resumed = RS_NO_STEP;
	bool has_times = end && goodput->attempts.count;

	RS_EACH(row, goodput->attempts)
		has_times &= row->time.start_ns != RS_NO_TIME &&
			     row->attempt.items->last_seen_ns != RS_NO_TIME;
	if (!has_times)
		return;
	goodput->total_ns = 0;
	goodput->knows_repeats = true;
	for (size_t i = goodput->attempts.count; i--;) {
		while (end && runs[end - 1].attempt > rows[i].attempt.number)
			end--;
		size_t first = end;
		while (first && runs[first - 1].attempt == rows[i].attempt.number)
			first--;
		account_attempt(&rows[i], runs + first, end - first, resumed, !i);
		resumed = RS_MIN(resumed, rows[i].first_step);
		goodput->knows_repeats &= !i || first == end || rows[i].first_step != RS_NO_STEP;
		rows[i].ns[RS_USE_GAP] =
			i ? (double)rs_elapsed_ns(rows[i - 1].time.end_ns, rows[i].time.start_ns)
			  : 0;
		for (int use = 0; use < RS_USE_COUNT; use++) {
			goodput->ns[use] += rows[i].ns[use];
			goodput->total_ns += rows[i].ns[use];
		}
	}
}

double rs_goodput_restarts_ns(const struct rs_goodput *goodput)
{
	double ns = goodput->ns[RS_USE_GAP] + goodput->ns[RS_USE_REPEATED];

	for (size_t i = 1; i < goodput->attempts.count; i++)
		ns += goodput->attempts.items[i - 1].ns[RS_USE_HANGING] +
		      goodput->attempts.items[i].ns[RS_USE_START_UP];
	return ns;
}

void rs_goodput_fini(struct rs_goodput *goodput)
{
	RS_EACH(row, goodput->attempts) {
		rs_diagnosis_fini(&row->diagnosis);
		free(row->view);
	}
	RS_EACH(host, goodput->hosts)
		RS_CLEAR(host->attempts);
	RS_CLEAR(goodput->attempts);
	RS_CLEAR(goodput->hosts);
}
