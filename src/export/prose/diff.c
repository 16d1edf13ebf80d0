/* Says in sentences what changed most. */
#include <inttypes.h>
#include <string.h>

#include "export/prose/prose.h"

enum {
	MOST_OF_A_SORT = 3
};

static void say(rs_prose *prose, struct rs_text *sentence)
{
	rs_text_add(sentence, ".");
	rs_prose_add(prose, sentence);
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

static void say_step_time(rs_prose *prose, const struct rs_diff *diff)
{
	const struct rs_change *change = &diff->step_time;
	struct rs_text sentence = { 0 };

	if (change->trend == RS_TREND_UNKNOWN) {
		rs_text_add(
			&sentence,
			"Step time cannot be compared: that takes 3 steps after the first, and A "
			"has %zu and B %zu",
			diff->steps[0], diff->steps[1]);
		say(prose, &sentence);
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
	say(prose, &sentence);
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

static void say_row(rs_prose *prose, const struct rs_diff_row *row)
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
	say(prose, &sentence);
}

static void say_fact(rs_prose *prose, const struct rs_diff_fact *fact)
{
	struct rs_text sentence = { 0 };

	rs_text_add(&sentence, "The %s %.100s went from %.100s to %.100s",
		    strcmp(fact->section, "job") == 0 ? "number of" : fact->section, fact->key,
		    fact->values[0] ? fact->values[0] : "none",
		    fact->values[1] ? fact->values[1] : "none");
	say(prose, &sentence);
}

static void say_loss(rs_prose *prose, const struct rs_loss_change *change)
{
	static const char *const names[RS_LOSS_KIND_COUNT] = {
		"a straggler",
		"a heavy stage",
		"uneven work",
		"waiting for data",
		"pauses",
		"a slowdown",
		"communication",
		"the pipeline's bubble",
		"waiting with no known cause",
	};
	bool has_grown = change->ns[1] > change->ns[0];
	const struct rs_loss *loss = change->worst[has_grown];
	struct rs_text sentence = { 0 };

	rs_text_add(&sentence, "%s loses %s more in a step to %s", has_grown ? "B" : "A",
		    rs_human_ns(fabs(change->ns[1] - change->ns[0])).text, names[change->kind]);
	if (loss->ranks.count)
		rs_text_add(&sentence, ", on %s",
			    rs_human_ranks(loss->ranks.items, loss->ranks.count).text);
	if (loss->delay.from_step != RS_NO_STEP && loss->delay.from_step > 1)
		rs_text_add(&sentence, ", from step %" PRIu64, loss->delay.from_step);
	if (loss->delay.where)
		rs_text_add(&sentence, ", in %.100s", loss->delay.where);
	say(prose, &sentence);
}

rs_prose rs_prose_of_diff(const struct rs_diff *diff)
{
	struct rs_text sentence = { 0 };
	rs_prose prose = { 0 };

	say_step_time(&prose, diff);
	RS_EACH(change, diff->loss_changes)
		if (change->differs)
			say_loss(&prose, change);
	for (size_t i = 0; i < RS_MIN(diff->rows.count, MOST_OF_A_SORT); i++)
		if (rs_diff_row_differs(&diff->rows.items[i]))
			say_row(&prose, &diff->rows.items[i]);
	for (size_t i = 0; i < RS_MIN(diff->facts.count, MOST_OF_A_SORT); i++)
		say_fact(&prose, &diff->facts.items[i]);
	if (prose.count == 1) {
		rs_text_add(
			&sentence,
			"No collective changed beyond noise, and no setting or version differs");
		say(&prose, &sentence);
	}
	return prose;
}
