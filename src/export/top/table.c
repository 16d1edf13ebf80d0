#include "export/top/table.h"

#include <math.h>
#include <stdio.h>

#include "model/label.h"

enum column {
	RANK,
	HOST,
	STATE,
	OPERATION,
	AGE,
	GROUP,
	SIZE,
	SITE,
	STEP,
	BUSBW,
	COMM,
	WAITING,
	GPU,
	NOTE,
	COLUMN_COUNT
};

enum {
	GAP = 2,
	MOST_RUNS = 3
};

_Static_assert(COLUMN_COUNT == RS_TOP_COLUMN_COUNT, "a width for each column");

static const struct {
	const char *title;
	size_t most_cells;
	bool is_number;
} columns[] = {
	[RANK] = { "rank", 40 },       [HOST] = { "host", 20 },
	[STATE] = { "state", 12 },     [OPERATION] = { "operation", 32 },
	[AGE] = { "age", 12, true },   [GROUP] = { "group", 24 },
	[SIZE] = { "size", 12, true }, [SITE] = { "site", 24 },
	[STEP] = { "step", 12, true }, [BUSBW] = { "busbw", 14, true },
	[COMM] = { "comm", 4, true },  [WAITING] = { "waiting", 7, true },
	[GPU] = { "gpu", 14, true },   [NOTE] = { "note", 20 },
};

static const enum column by_worth[COLUMN_COUNT] = { RANK,  OPERATION, AGE,   STATE, NOTE,
						    BUSBW, WAITING,   GROUP, HOST,  SITE,
						    STEP,  COMM,      SIZE,  GPU };

struct row {
	struct rs_text cells[COLUMN_COUNT];
};

static void add_state(struct rs_text *cell, const struct rs_live_rank *rank)
{
	static const char *const activities[RS_SPAN_KIND_COUNT + 1] = {
		[RS_SPAN_CONNECT] = "connecting",
		[RS_SPAN_DATA_LOADER] = "data loader",
		[RS_SPAN_GC] = "gc",
	};
	const char *word = rank->group ? "outside" : "starting";

	if (rank->ending == RS_ENDING_EXITED || rank->ending == RS_ENDING_SIGNALED) {
		rs_text_add(cell, "%s %d", rank->ending == RS_ENDING_EXITED ? "exit" : "signal",
			    rank->status);
		return;
	}
	if (rank->role == RS_ROLE_UNRECORDED)
		word = "no data";
	else if (rank->ending == RS_ENDING_VANISHED)
		word = "vanished";
	else if (rank->is_stopped)
		word = "stopped";
	else if (activities[rank->activity])
		word = activities[rank->activity];
	else if (rank->is_inside || rank->state == RS_FAILED)
		word = rank->state == RS_UNVERIFIED ? "called" : rs_state_name(rank->state);
	rs_text_add(cell, "%s", word);
}

static void add_note(struct rs_text *cell, const struct rs_live_rank *rank)
{
	const struct rs_straggler *late = rank->straggler;

	if (rank->role == RS_ROLE_CULPRIT || rank->role == RS_ROLE_BLOCKED)
		rs_text_add(cell, "%s", rank->role == RS_ROLE_CULPRIT ? "culprit" : "blocked");
	else if (late && isfinite(late->delay.each_ns))
		rs_text_add(cell, "%s late", rs_human_ns(late->delay.each_ns).text);
	else if (late)
		rs_text_add(cell, "slow link");
}

static void add_operation(struct rs_text *cells, const struct rs_fold *fold)
{
	const struct rs_live_rank *all = &fold->all;

	bool is_past = !all->is_inside && all->state != RS_FAILED;

	rs_text_add(&cells[OPERATION], "%s%s", is_past ? "after " : "", rs_kind_name(all->kind));
	if (all->seq)
		rs_text_add(&cells[OPERATION], " #%u", all->seq);
	if (fold->group_count > 1)
		rs_text_add(&cells[GROUP], "%zu groups", fold->group_count);
	else
		rs_text_add(&cells[GROUP], "%s", all->group->label);
	if (all->bytes != RS_NO_BYTES)
		rs_text_add(&cells[SIZE], "%s", rs_human_bytes(all->bytes).text);
	if (all->site)
		rs_text_add(&cells[SITE], "%s", rs_site_label(all->site));
}

static void add_figures(struct rs_text *cells, const struct rs_live_rank *all)
{
	if (isfinite(all->age_ns))
		rs_text_add(&cells[AGE], "%s", rs_human_ns(all->age_ns).text);
	if (isfinite(all->step))
		rs_text_add(&cells[STEP], "%.0f", all->step);
	if (all->traffic.bus_ns > 0)
		rs_text_add(&cells[BUSBW], "%s", rs_top_bandwidth(&all->traffic).text);
	if (isfinite(all->comm_share))
		rs_text_add(&cells[COMM], "%.0f%%", 100 * all->comm_share);
	if (isfinite(all->wait_share))
		rs_text_add(&cells[WAITING], "%.0f%%", 100 * all->wait_share);
}

struct rs_phrase rs_top_bandwidth(const struct rs_traffic *traffic)
{
	static const char *const units[] = { "GB/s", "MB/s", "kB/s", "B/s" };
	double value = rs_traffic_gbs(traffic);
	struct rs_phrase phrase;
	size_t unit = 0;

	for (; value < 0.9995 && unit + 1 < RS_COUNT_OF(units); unit++)
		value *= 1000;
	snprintf(phrase.text, sizeof phrase.text, "%.*f %s", (value < 99.95) + (value < 9.995),
		 value, units[unit]);
	return phrase;
}

static void add_gpu(struct rs_text *cell, const double *readings)
{
	if (isfinite(readings[RS_METRIC_GPU_CLOCK]))
		rs_text_add(cell, "%.0f MHz", readings[RS_METRIC_GPU_CLOCK]);
	if (isfinite(readings[RS_METRIC_GPU_TEMPERATURE]))
		rs_text_add(cell, " %.0f C", readings[RS_METRIC_GPU_TEMPERATURE]);
}

static void fill_row(struct rs_text *cells, const struct rs_fold *fold)
{
	rs_text_add_ranges(&cells[RANK], fold->ranks.items, fold->ranks.count, MOST_RUNS);
	if (fold->host_count > 1)
		rs_text_add(&cells[HOST], "%zu hosts", fold->host_count);
	else if (fold->all.host)
		rs_text_add(&cells[HOST], "%s", fold->all.host);
	add_state(&cells[STATE], &fold->all);
	if (fold->all.group)
		add_operation(cells, fold);
	add_figures(cells, &fold->all);
	if (fold->ranks.count == 1 && fold->all.role != RS_ROLE_UNRECORDED)
		add_gpu(&cells[GPU], fold->all.readings);
	add_note(&cells[NOTE], &fold->all);
}

static void widen(struct rs_top_widths *needs, const struct row *row)
{
	for (size_t i = 0; i < COLUMN_COUNT; i++) {
		if (!row->cells[i].count)
			continue;
		size_t own = rs_terminal_width(row->cells[i].items),
		       least = RS_MAX(needs->cells[i], strlen(columns[i].title));
		needs->cells[i] = RS_MIN(RS_MAX(own, least), columns[i].most_cells);
	}
}

/* 0 for a column that is left out. */
static struct rs_top_widths fit(const struct rs_top_widths *needs, size_t room)
{
	struct rs_top_widths widths = { 0 };

	for (size_t i = 0, used = 0; i < COLUMN_COUNT; i++) {
		size_t need = needs->cells[by_worth[i]];
		if (!need || (used && used + need > room))
			continue;
		widths.cells[by_worth[i]] = need;
		used += need + GAP;
	}
	return widths;
}

/* NULL stands for the titles. */
static void write_row(struct rs_screen *screen, const size_t *widths, const struct row *row,
		      enum rs_style style)
{
	for (size_t i = 0, start = 0; i < COLUMN_COUNT; i++) {
		if (!widths[i])
			continue;
		const char *text = !row                  ? columns[i].title
				   : row->cells[i].count ? row->cells[i].items
				   : i == NOTE           ? ""
							 : "-";
		size_t width = rs_terminal_width(text);
		screen->spaces =
			start - screen->column +
			(columns[i].is_number && width < widths[i] ? widths[i] - width : 0);
		rs_screen_put(screen, style, text, widths[i]);
		start += widths[i] + GAP;
	}
	rs_screen_end_line(screen);
}

void rs_top_write_table(struct rs_screen *screen, const struct rs_fold *folds, size_t count,
			struct rs_top_widths *needs)
{
	static const enum rs_style styles[] = {
		[RS_ROLE_CULPRIT] = RS_RED,
		[RS_ROLE_TROUBLED] = RS_RED,
		[RS_ROLE_LATE] = RS_YELLOW,
		[RS_ROLE_UNRECORDED] = RS_DIM,
	};
	struct row *rows = RS_NEW(struct row, count);

	for (size_t i = 0; i < count; i++) {
		fill_row(rows[i].cells, &folds[i]);
		widen(needs, &rows[i]);
	}
	struct rs_top_widths widths = fit(needs, screen->columns);
	write_row(screen, widths.cells, NULL, RS_BOLD);
	for (size_t i = 0; i < count; i++) {
		write_row(screen, widths.cells, &rows[i], styles[folds[i].all.role]);
		for (size_t column = 0; column < COLUMN_COUNT; column++)
			RS_CLEAR(rows[i].cells[column]);
	}
	free(rows);
}
