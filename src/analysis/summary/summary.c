/* Each table's rows are found by their keys, and its own file says how two of them add up. */
#include <math.h>

#include "analysis/summary/parts.h"

enum {
	MOST_WARNINGS_OF_A_KIND = 4 /* beyond the tail's: each window counts its own trouble */
};

struct clock_sum {
	double offsets_ns, windows, error_ns;
};

struct rs_summary {
	struct rs_model *tail;
	struct rs_known_groups groups;
	struct rs_report report;
	rs_loss_sums losses;
	RS_ARRAY(struct clock_sum) clocks; /* beside the rows of ranks */
	struct rs_map tail_ranks;          /* by number: the place of its last attempt */
	struct rs_map ranks, collectives, sites, in_kernels, warnings;
	struct rs_overlap_keys overlap;
};

struct rs_summary *rs_summary_create(struct rs_model *tail)
{
	struct rs_summary *summary = RS_NEW(struct rs_summary, 1);

	summary->tail = tail;
	rs_known_groups_init(&summary->groups, tail);
	for (size_t i = 0; i < tail->ranks.count; i++)
		*rs_map_at(&summary->tail_ranks, (uint64_t)tail->ranks.items[i].rank) = i;
	return summary;
}

static bool merge_ranks(struct rs_summary *summary, struct rs_unpacked *window, uint64_t *ops)
{
	for (size_t i = 0; i < window->clocks.count; i++) {
		const struct rs_rank_clock *clock = &window->clocks.items[i];
		const uint64_t *place = rs_map_find(&summary->tail_ranks, (uint64_t)clock->rank);
		struct rs_rank_row *row = &window->report.ranks.rows.items[i];
		if (!place)
			return false;
		row->latest = &summary->tail->ranks.items[*place];
		*ops += row->ops;
		size_t number = rs_map_number(&summary->ranks, (uint64_t)clock->rank);
		if (number < summary->clocks.count) {
			rs_rank_row_add_window(&summary->report.ranks.rows.items[number], row);
		} else {
			*RS_PUSH(summary->report.ranks.rows) = *row;
			*RS_PUSH(summary->clocks) = (struct clock_sum){ .error_ns = NAN };
		}
		struct clock_sum *sum = &summary->clocks.items[number];
		if (!isnan(clock->offset_ns))
			*sum = (struct clock_sum){ sum->offsets_ns + clock->offset_ns,
						   sum->windows + 1,
						   fmax(sum->error_ns, clock->error_ns) };
	}
	return true;
}

static void merge_warnings(struct rs_summary *summary, const struct rs_unpacked *window)
{
	RS_EACH(warning, window->warnings) {
		uint64_t *added = rs_map_at(&summary->warnings, (uintptr_t)warning->code);
		size_t count = summary->tail->warnings.count;
		if (*added < MOST_WARNINGS_OF_A_KIND)
			rs_model_warn(summary->tail, warning->code, "%s", warning->message);
		*added += summary->tail->warnings.count - count;
	}
}

bool rs_summary_merge(struct rs_summary *summary, const struct rs_buffer *block)
{
	struct rs_cursor in = rs_cursor_over(block->bytes, block->length), payload;
	struct rs_report *whole = &summary->report;
	struct rs_unpacked window;
	uint64_t ops = 0;

	if (!rs_cursor_block(&in, &payload))
		return false;
	bool is_sound = rs_unpack(payload, summary->tail, &summary->groups, &window) &&
			merge_ranks(summary, &window, &ops);

	if (is_sound) {
		uint64_t shift = rs_by_step_merge(&whole->steps, &window.report.steps);
		rs_loss_sums_add(&summary->losses, &window.report.losses, shift, ops);
		rs_by_collective_merge(&whole->collectives, &summary->collectives,
				       &window.report.collectives);
		rs_by_site_merge(&whole->sites, &summary->sites, &window.report.sites);
		rs_overlap_merge(&whole->overlap, &summary->overlap, &window.report.overlap, shift);
		rs_in_kernels_merge(&whole->in_kernels, &summary->in_kernels,
				    &window.report.in_kernels);
		merge_warnings(summary, &window);
	}
	rs_unpacked_fini(&window);
	return is_sound;
}

bool rs_summary_add(struct rs_summary *summary, const struct rs_report *window)
{
	struct rs_buffer bytes = { 0 };

	rs_summary_pack(window, &bytes);
	bool is_merged = rs_summary_merge(summary, &bytes);
	rs_buffer_fini(&bytes);
	return is_merged;
}

static void point_rows_at(struct rs_summary *summary, struct rs_model *shown)
{
	RS_EACH(rank, shown->ranks) {
		const uint64_t *number = rs_map_find(&summary->ranks, (uint64_t)rank->rank);
		if (!number)
			continue;
		const struct clock_sum *clock = &summary->clocks.items[*number];
		summary->report.ranks.rows.items[*number].latest = rank;
		rank->clock_offset_ns = clock->windows ? clock->offsets_ns / clock->windows : NAN;
		rank->clock_error_ns = clock->error_ns;
	}
}

const struct rs_report *rs_summary_finish(struct rs_summary *summary, struct rs_model *shown)
{
	struct rs_report *report = &summary->report;
	struct rs_attempt last = rs_model_last_attempt(summary->tail);
	struct rs_in_kernels open;

	rs_loss_sums_finish(&summary->losses, summary->tail, &report->losses);
	rs_by_step_finish(&report->steps);
	rs_by_collective_finish(&report->collectives);
	rs_by_site_finish(&report->sites);
	rs_overlap_sort(&report->overlap);
	rs_in_kernels_finish(&report->in_kernels);
	rs_in_kernels_init_open(&open, &last);
	report->in_kernels.open = open.open;
	rs_goodput_init(&report->goodput, summary->tail);
	rs_report_conclude(report, summary->tail);
	point_rows_at(summary, shown);
	if (shown != summary->tail) {
		shown->warnings.count = 0;
		RS_EACH(warning, summary->tail->warnings)
			*RS_PUSH(shown->warnings) = *warning;
	}
	report->model = shown;
	return report;
}

void rs_summary_close(struct rs_summary *summary)
{
	struct rs_map *maps[] = { &summary->tail_ranks,    &summary->ranks,
				  &summary->collectives,   &summary->sites,
				  &summary->in_kernels,    &summary->warnings,
				  &summary->overlap.ranks, &summary->overlap.exposures };

	for (size_t i = 0; i < RS_COUNT_OF(maps); i++)
		rs_map_fini(maps[i]);
	if (summary->losses.count)
		rs_loss_sums_finish(&summary->losses, summary->tail, &summary->report.losses);
	rs_report_fini(&summary->report);
	rs_known_groups_fini(&summary->groups);
	RS_CLEAR(summary->clocks);
	free(summary);
}
