#include "export/top/view.h"

#include <math.h>

#include "export/prose/prose.h"

enum {
	MOST_PRINTED_UNFOLDED = 32,
	ROWS_FOR_A_LINE_OF_PROSE = 5, /* so that most of a small screen is left for the ranks */
	MOST_WARNINGS = 2,
};

static void put_text(struct rs_screen *screen, enum rs_style style, struct rs_text *text)
{
	if (text->count)
		rs_screen_put(screen, style, text->items, SIZE_MAX);
	RS_CLEAR(*text);
}

static void write_prose(struct rs_screen *screen, enum rs_style style, const char *text)
{
	rs_screen_paragraph(screen, style, text, screen->rows / ROWS_FOR_A_LINE_OF_PROSE);
}

static bool is_over(const struct rs_live *live)
{
	RS_EACH(rank, live->ranks)
		if (rank->ending <= RS_ENDING_ALIVE)
			return false;
	return true;
}

static void put_condition(struct rs_screen *screen, const struct rs_live *live)
{
	enum rs_verdict verdict = live->diagnosis.verdict;
	struct rs_text text = { 0 };

	if (live->is_stalled)
		rs_text_add(&text, "Stalled for %s", rs_human_ns(live->stall_ns).text);
	else
		rs_text_add(&text, "%s",
			    live->alive_count ? "Running"
			    : is_over(live)   ? "Ended"
					      : "Not a live recording");
	/* A job that has yet to communicate is `unknown`, which is no news. */
	bool is_news = live->is_stalled || !live->alive_count || rs_verdict_is_fault(verdict);
	if (is_news)
		rs_text_add(&text, ", verdict: %s", rs_verdict_name(verdict));
	put_text(screen,
		 live->is_stalled || rs_verdict_is_fault(verdict) ? RS_RED
		 : is_news && verdict                             ? RS_YELLOW
								  : RS_GREEN,
		 &text);
}

static void write_heading(struct rs_screen *screen, const struct rs_top_frame *frame)
{
	const struct rs_live *live = frame->live;
	struct rs_text text = { 0 };

	put_condition(screen, live);
	screen->spaces = 3;
	if (live->alive_count && live->alive_count < (size_t)live->world_size)
		rs_text_add(&text, "%zu of %d ranks seen alive", live->alive_count,
			    live->world_size);
	else
		rs_text_add(&text, "%d rank%s", live->world_size, live->world_size == 1 ? "" : "s");
	if (live->attempt)
		rs_text_add(&text, ", attempt %d", live->attempt);
	if (isfinite(live->step))
		rs_text_add(&text, ", step %.0f", live->step);
	put_text(screen, RS_PLAIN, &text);
	screen->spaces = 3;
	rs_screen_line(screen, RS_DIM, frame->title);
}

static void write_rates(struct rs_screen *screen, const struct rs_live *live)
{
	double rate = live->steps_per_second;
	double ops = 1e9 * (double)live->traffic.ops / live->window_ns / (double)live->ranks.count;
	struct rs_text text = { 0 };

	if (!isfinite(live->window_ns)) {
		rs_screen_line(screen, RS_PLAIN, "No timed communication so far.");
		return;
	}
	rs_text_add(&text, "Last %s: ", rs_human_ns(live->window_ns).text);
	if (rate > 0)
		rs_text_add(&text,
			    rate < 999 ? "%.3g steps/s (%s each), " : "%.0f steps/s (%s each), ",
			    rate, rs_human_ns(1e9 / rate).text);
	else if (rate == 0)
		rs_text_add(&text, "no steps, ");
	rs_text_add(&text, ops < 999 ? "%.3g ops/s a rank" : "%.0f ops/s a rank", ops);
	if (live->traffic.bus_ns > 0)
		rs_text_add(&text, ", busbw %s", rs_top_bandwidth(&live->traffic).text);
	write_prose(screen, RS_PLAIN, text.items);
	RS_CLEAR(text);
}

static void write_findings(struct rs_screen *screen, const struct rs_live *live)
{
	bool is_troubled = live->is_stalled || rs_verdict_is_fault(live->diagnosis.verdict);

	if (is_troubled || (is_over(live) && live->diagnosis.verdict != RS_VERDICT_HEALTHY)) {
		struct rs_answer answer = rs_prose_of_diagnosis(live->model, &live->diagnosis);
		write_prose(screen, RS_BOLD, answer.text);
		rs_answer_fini(&answer);
	}
	if (!is_troubled && rs_losses_worst_fault(&live->losses)) {
		rs_prose findings = rs_prose_of_losses(&live->losses);
		write_prose(screen, RS_YELLOW, findings.items[0]);
		rs_prose_fini(&findings);
	}
}

/* The table says which ranks have no data, and the disk limit is bound to drop old spans. */
static size_t list_warnings(const struct rs_model *model, size_t most, const char **messages)
{
	size_t count = 0;

	RS_EACH(warning, model->warnings)
		if (count < most && strcmp(warning->code, "missing-ranks") != 0 &&
		    strcmp(warning->code, "lost-spans") != 0)
			messages[count++] = warning->message;
	return count;
}

/* Returns how many rows there are in all. */
static size_t write_ranks(struct rs_screen *screen, const struct rs_live *live,
			  struct rs_top_view *view, size_t rows_below)
{
	size_t taken = screen->row + 1 + rows_below;

	view->page_rows = screen->rows > taken ? screen->rows - taken : 1;
	size_t most = screen->rows == SIZE_MAX ? MOST_PRINTED_UNFOLDED : view->page_rows;
	view->is_folded = view->folding == RS_FOLD_IF_MANY ? live->ranks.count > most
							   : view->folding == RS_FOLD_ALWAYS;
	rs_folds folds = rs_live_fold(live, view->is_folded);
	size_t count = folds.count, shown = RS_MIN(count, view->page_rows);
	view->first_row = RS_MIN(view->first_row, count - shown);
	rs_top_write_table(screen, folds.items + view->first_row, shown,
			   &view->widths[view->is_folded]);
	rs_folds_fini(&folds);
	return count;
}

static void write_keys(struct rs_screen *screen, const struct rs_top_view *view, size_t row_count)
{
	struct rs_text text = { 0 };

	rs_text_add(&text, "q quit");
	if (row_count)
		rs_text_add(&text, "   f %s", view->is_folded ? "unfold" : "fold");
	if (row_count > view->page_rows)
		rs_text_add(&text, "   rows %zu-%zu of %zu: arrows, PgUp, PgDn, Home, End",
			    view->first_row + 1, view->first_row + view->page_rows, row_count);
	put_text(screen, RS_DIM, &text);
	rs_screen_end_line(screen);
}

void rs_top_write(struct rs_screen *screen, const struct rs_top_frame *frame,
		  struct rs_top_view *view)
{
	const char *warnings[MOST_WARNINGS];
	size_t warning_count = 0, row_count = 0;

	if (frame->notice)
		write_prose(screen, RS_YELLOW, frame->notice);
	if (frame->model) {
		warning_count = list_warnings(frame->model,
					      RS_MIN(MOST_WARNINGS, screen->rows / 12), warnings);
		write_heading(screen, frame);
		write_rates(screen, frame->live);
		write_findings(screen, frame->live);
		rs_screen_end_line(screen);
		row_count = write_ranks(screen, frame->live, view, warning_count + 1);
	}
	if (screen->rows == SIZE_MAX)
		return;
	while (screen->row + warning_count + 1 < screen->rows)
		rs_screen_end_line(screen);
	for (size_t i = 0; i < warning_count; i++) {
		rs_screen_put(screen, RS_YELLOW, "warning: ", SIZE_MAX);
		rs_screen_line(screen, RS_PLAIN, warnings[i]);
	}
	write_keys(screen, view, row_count);
}
