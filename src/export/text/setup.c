/* setup.c - the text report's lines on how NCCL connected the ranks. */
#include "base/text.h"
#include "export/encoding/terminal.h"
#include "export/text/report.h"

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

/* Ranks are named where not all have the same. Empties the uses. */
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

void rs_text_write_setup(const struct rs_report *report, struct rs_out *out)
{
	struct uses networks = { 0 }, transports = { 0 };

	RS_EACH(row, report->ranks.rows) {
		note_use(&networks, row->latest->network, row->latest->rank);
		RS_EACH(transport, row->latest->transports)
			note_use(&transports, *transport, row->latest->rank);
	}
	write_uses("Network: ", &networks, report->ranks.rows.count, out);
	write_uses("Transports: ", &transports, report->ranks.rows.count, out);
}
