/* The text report's lines on what the job is, and how NCCL connected its ranks. */
#include <inttypes.h>

#include "export/encoding/terminal.h"
#include "export/prose/prose.h"

enum {
	MOST_SHOWN = 12
};

struct use {
	const char *name;
	RS_ARRAY(int32_t) ranks;
};

struct uses {
	struct use items[MOST_SHOWN];
	size_t count;
};

static void note_use(struct uses *uses, const char *name, int32_t rank)
{
	size_t at = 0;

	while (at < uses->count && uses->items[at].name != name)
		at++;
	if (!name || at == MOST_SHOWN)
		return;
	uses->count = RS_MAX(uses->count, at + 1);
	uses->items[at].name = name;
	*RS_PUSH(uses->items[at].ranks) = rank;
}

/* Lists the uses, with their ranks unless all ranks have them, and then empties the list. */
static void write_uses(const char *label, struct uses *uses, size_t rank_count, struct rs_out *out)
{
	struct rs_text line = { 0 };

	RS_EACH(use, *uses) {
		rs_text_add(&line, "%s%s", line.count ? "; " : label, use->name);
		if (use->ranks.count < rank_count)
			rs_text_add(&line, " on %s",
				    rs_human_ranks(use->ranks.items, use->ranks.count).text);
		RS_CLEAR(use->ranks);
	}
	if (line.count)
		rs_terminal_paragraph(out, "", line.items);
	RS_CLEAR(line);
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

void rs_prose_write_job(const struct rs_report *report, struct rs_out *out)
{
	struct uses networks = { 0 }, transports = { 0 };

	write_headline(report, out);
	write_versions(report, out);
	RS_EACH(row, report->ranks.rows) {
		note_use(&networks, row->latest->network, row->latest->rank);
		RS_EACH(transport, row->latest->transports)
			note_use(&transports, *transport, row->latest->rank);
	}
	write_uses("Network: ", &networks, report->ranks.rows.count, out);
	write_uses("Transports: ", &transports, report->ranks.rows.count, out);
}
