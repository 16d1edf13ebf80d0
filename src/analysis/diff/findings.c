/* Says in sentences what changed most. */
#include <math.h>
#include <string.h>

#include "analysis/diff/parts.h"
#include "base/text.h"

enum {
	MOST_OF_A_SORT = 3
};

static void say(struct rs_diff *diff, struct rs_text *sentence)
{
	*RS_PUSH(diff->findings) = rs_model_format(diff->models[0], "%s.", sentence->items);
	RS_CLEAR(*sentence);
}

static void add_times(struct rs_text *sentence, const struct rs_change *change)
{
	rs_text_add(sentence, "%s in A, %s in B", rs_human_ns(change->ns[0]).text,
		    rs_human_ns(change->ns[1]).text);
}

static void add_change(struct rs_text *sentence, const struct rs_change *change)
{
	rs_text_add(sentence, "%.1f%% %s in B", 100 * fabs(change->share),
		    change->share > 0 ? "longer" : "less time");
}

static void say_step_time(struct rs_diff *diff)
{
	const struct rs_change *change = &diff->step_time;
	struct rs_text sentence = { 0 };

	if (change->trend == RS_TREND_UNKNOWN) {
		rs_text_add(
			&sentence,
			"Step time cannot be compared: that takes 3 steps after the first, and A "
			"has %zu and B %zu",
			diff->steps[0], diff->steps[1]);
		say(diff, &sentence);
		return;
	}
	if (rs_change_is_real(change)) {
		rs_text_add(&sentence, "A step takes ");
		add_change(&sentence, change);
	} else {
		rs_text_add(&sentence, "Step time did not change beyond noise");
	}
	rs_text_add(&sentence, ": ");
	add_times(&sentence, change);
	rs_text_add(&sentence, " (95%% interval %+.1f%% to %+.1f%%)", 100 * change->low,
		    100 * change->high);
	say(diff, &sentence);
}

static void add_method(struct rs_text *sentence, const struct rs_diff_row *row, int run)
{
	const char *algorithm = row->algorithm[run], *protocol = row->protocol[run];

	rs_text_add(sentence, "%s%s%s", algorithm ? algorithm : "",
		    algorithm && protocol ? "/" : "", protocol ? protocol : "");
}

static void add_timing(struct rs_text *sentence, const struct rs_diff_row *row)
{
	/* A changed transfer is a cause and comes first, unless the whole went the other way. */
	bool moved =
		rs_change_is_real(&row->transfer) &&
		(!rs_change_is_real(&row->duration) || row->duration.trend == row->transfer.trend);
	const struct rs_change *change = moved ? &row->transfer : &row->duration;

	rs_text_add(sentence, " takes ");
	add_change(sentence, change);
	rs_text_add(sentence, "%s: ", moved ? " to move its data" : "");
	add_times(sentence, change);
	if (!moved && row->transfer.trend != RS_TREND_UNKNOWN &&
	    (row->transfer.ns[1] - row->transfer.ns[0]) / (change->ns[1] - change->ns[0]) < 0.5)
		rs_text_add(sentence, ", mostly from waiting for late ranks");
}

static void say_row(struct rs_diff *diff, const struct rs_diff_row *row)
{
	struct rs_text sentence = { 0 };
	bool is_timed = rs_change_is_real(&row->transfer) || rs_change_is_real(&row->duration);

	rs_text_add(&sentence, "The %s",
		    rs_kind_name(row->kind) ? rs_kind_name(row->kind) : "operation");
	if (row->bytes != RS_NO_BYTES)
		rs_text_add(&sentence, " of %s", rs_human_bytes(row->bytes).text);
	rs_text_add(&sentence, " on %s", row->role);
	if (!row->ops[0] || !row->ops[1])
		rs_text_add(&sentence, " is only in %s", row->ops[0] ? "A" : "B");
	if (is_timed)
		add_timing(&sentence, row);
	if (rs_diff_row_changed_method(row)) {
		rs_text_add(&sentence, "%s went from ", is_timed ? "; it" : "");
		add_method(&sentence, row, 0);
		rs_text_add(&sentence, " to ");
		add_method(&sentence, row, 1);
	}
	say(diff, &sentence);
}

static void say_fact(struct rs_diff *diff, const struct rs_diff_fact *fact)
{
	struct rs_text sentence = { 0 };

	rs_text_add(&sentence, "The %s %.100s went from %.100s to %.100s",
		    strcmp(fact->section, "job") == 0 ? "number of" : fact->section, fact->key,
		    fact->values[0] ? fact->values[0] : "none",
		    fact->values[1] ? fact->values[1] : "none");
	say(diff, &sentence);
}

void rs_diff_findings(struct rs_diff *diff)
{
	say_step_time(diff);
	for (size_t i = 0; i < RS_MIN(diff->rows.count, MOST_OF_A_SORT); i++)
		if (rs_diff_row_differs(&diff->rows.items[i]))
			say_row(diff, &diff->rows.items[i]);
	for (size_t i = 0; i < RS_MIN(diff->facts.count, MOST_OF_A_SORT); i++)
		say_fact(diff, &diff->facts.items[i]);
	if (diff->findings.count == 1)
		*RS_PUSH(diff->findings) =
			"No collective changed beyond noise, and no setting or version differs.";
}
