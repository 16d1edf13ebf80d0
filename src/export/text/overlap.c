/* The text report's tables of overlap by step and of the most exposed collectives. */
#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "export/encoding/table.h"
#include "export/text/report.h"
#include "model/label.h"

enum {
	MOST_ROWS = 8
};

static void write_steps(const struct rs_overlap *overlap, bool every_row, struct rs_out *out)
{
	static const struct rs_column columns[] = { { "step", true },    { "compute", true },
						    { "comm", true },    { "overlap", true },
						    { "exposed", true }, { "idle", true } };
	struct rs_table table = { columns, RS_COUNT_OF(columns) };
	size_t count = overlap->steps.count;

	for (size_t i = 0; i < count; i++) {
		const struct rs_overlap_step *row = &overlap->steps.items[i];
		if (!every_row && i >= MOST_ROWS / 2 && i + MOST_ROWS / 2 < count)
			continue;
		rs_table_add(&table, RS_PLAIN, "%" PRIu64, row->number);
		rs_table_add_ns(&table, row->compute_ns);
		rs_table_add_ns(&table, row->comm_ns);
		rs_table_add_percent(&table,
				     row->comm_ns > 0 ? row->overlap_ns / row->comm_ns : NAN);
		rs_table_add_ns(&table, row->comm_ns - row->overlap_ns);
		rs_table_add_ns(&table, row->idle_ns);
	}
	rs_text_write_heading(out, "The GPU in each step, as a mean of the ranks");
	rs_table_finish(&table, out);
	if (!every_row && count > MOST_ROWS)
		rs_terminal_line(out, RS_DIM, "  The first and the last; --all shows every step.");
}

static void write_exposures(const struct rs_overlap *overlap, bool every_row, struct rs_out *out)
{
	static const struct rs_column columns[] = {
		{ "operation" },        { "site" },      { "group" },
		{ "mean size", true },  { "ops", true }, { "exposed", true },
		{ "of its time", true }
	};
	struct rs_table table = { columns, RS_COUNT_OF(columns) };
	size_t shown =
		every_row ? overlap->exposures.count : RS_MIN(overlap->exposures.count, MOST_ROWS);

	for (const struct rs_exposure *row = overlap->exposures.items;
	     row < overlap->exposures.items + shown; row++) {
		rs_table_add_text(&table, rs_kind_name(row->kind));
		rs_table_add_text(&table, rs_site_label(row->site));
		rs_table_add_text(&table, row->group->description ? row->group->description
								  : row->group->name);
		rs_table_add_text(
			&table,
			row->bytes > 0
				? rs_human_bytes(
					  (uint64_t)fmin(row->bytes / (double)row->ops, 0x1p63))
					  .text
				: NULL);
		rs_table_add_count(&table, RS_PLAIN, row->ops);
		rs_table_add_ns(&table, row->exposed_ns);
		rs_table_add_percent(&table,
				     row->total_ns > 0 ? row->exposed_ns / row->total_ns : NAN);
	}
	rs_text_write_heading(
		out, "Most exposed: communication that no compute hides, summed over ranks");
	rs_table_finish(&table, out);
}

static void write_totals(const struct rs_overlap *overlap, struct rs_out *out)
{
	struct rs_gpu_rank all = { 0 };

	RS_EACH(row, overlap->ranks) {
		all.kernels += row->kernels;
		all.comm_kernels += row->comm_kernels;
		all.copies += row->copies;
		all.traced_ns = fmax(all.traced_ns, row->traced_ns);
	}
	rs_text_write_heading(out, "Work on the GPU");
	rs_terminal_line(out, RS_PLAIN,
			 "  Compute kernels: %" PRIu64 ", communication kernels: %" PRIu64
			 ", copies: %" PRIu64 ", over %s.",
			 all.kernels, all.comm_kernels, all.copies,
			 rs_human_ns(all.traced_ns).text);
	rs_terminal_line(
		out, RS_DIM,
		"  The ranks' comm, compute, overlap, exposed and idle cover that time only.");
}

void rs_text_write_overlap(const struct rs_report *report, bool every_row, struct rs_out *out)
{
	if (report->overlap.ranks.count)
		write_totals(&report->overlap, out);
	if (report->overlap.steps.count)
		write_steps(&report->overlap, every_row, out);
	if (report->overlap.exposures.count)
		write_exposures(&report->overlap, every_row, out);
}
