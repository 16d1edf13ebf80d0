#include "export/text/report.h"

#include <inttypes.h>

#include "analysis/activity.h"
#include "base/text.h"
#include "export/encoding/terminal.h"

void rs_text_write_heading(struct rs_out *out, const char *title)
{
	rs_out_char(out, '\n');
	rs_terminal_line(out, RS_BOLD, "%s", title);
}

static void add_count(struct rs_text *line, const char *before, uint64_t count, const char *noun)
{
	rs_text_add(line, "%s%" PRIu64 " %s%s", before, count, noun, count == 1 ? "" : "s");
}

static size_t count_shown_groups(const struct rs_model *model)
{
	bool *is_counted = RS_NEW(bool, model->groups.count);
	size_t count = 0;

	RS_EACH(rank, model->ranks) {
		RS_EACH(membership, rank->memberships) {
			count += !rank->is_hidden && !is_counted[membership->group];
			is_counted[membership->group] |= !rank->is_hidden;
		}
	}
	free(is_counted);
	return count;
}

static void write_headline(const struct rs_report *report, struct rs_out *out)
{
	struct rs_interval extent = { RS_NO_TIME, RS_NO_TIME };
	struct rs_map hosts = { 0 };
	struct rs_text line = { 0 };
	uint64_t ops = 0, attempts = 0, groups = count_shown_groups(report->model);

	RS_EACH(row, report->ranks.rows) {
		ops += row->ops;
		attempts = RS_MAX(attempts, row->attempts);
		rs_extent_cover(&extent, row->extent.start_ns);
		rs_extent_cover(&extent, row->extent.end_ns);
		if (row->latest->host)
			rs_map_at(&hosts, (uintptr_t)row->latest->host);
	}
	add_count(&line, "", report->ranks.rows.count, "rank");
	if (hosts.count)
		add_count(&line, " on ", hosts.count, "host");
	add_count(&line, ", ", ops, "operation");
	if (groups)
		add_count(&line, " in ", groups, "group");
	if (extent.end_ns > extent.start_ns)
		rs_text_add(
			&line, ", over %s",
			rs_human_ns((double)rs_elapsed_ns(extent.start_ns, extent.end_ns)).text);
	if (attempts > 1)
		add_count(&line, " and ", attempts, "attempt");
	rs_terminal_line(out, RS_BOLD, "%s", line.items);
	RS_CLEAR(line);
	rs_map_fini(&hosts);
}

/* Each distinct version once, so that ranks that differ stand out. */
static void write_versions(const struct rs_report *report, struct rs_out *out)
{
	struct rs_map seen = { 0 };
	struct rs_text line = { 0 };

	RS_EACH(rank, report->model->ranks) {
		RS_EACH(fact, rank->versions) {
			uint64_t key = rs_hash_mix((uintptr_t)fact->key, (uintptr_t)fact->value);
			if (fact->key && fact->value && !(*rs_map_at(&seen, key))++)
				rs_text_add(&line, "%s%s %s", line.count ? ", " : "", fact->key,
					    fact->value);
		}
	}
	if (line.count)
		rs_terminal_line(out, RS_DIM, "%s", line.items);
	RS_CLEAR(line);
	rs_map_fini(&seen);
}

void rs_report_write_text(const struct rs_report *report, bool every_row, struct rs_out *out)
{
	rs_text_write_findings(report, out);
	write_headline(report, out);
	write_versions(report, out);
	rs_text_write_setup(report, out);
	rs_text_write_ranks(report, every_row, out);
	rs_text_write_steps(report, every_row, out);
	rs_text_write_collectives(report, every_row, out);
	rs_text_write_sites(report, every_row, out);
	rs_text_write_overlap(report, every_row, out);
	rs_text_write_in_kernels(report, every_row, out);
}
