/* window.h - the options with which a verb reads only part of a job. */
#ifndef RS_CLI_WINDOW_H
#define RS_CLI_WINDOW_H

#include "analysis/diagnosis.h"
#include "cli/cli.h"
#include "model/window.h"

/* Rows for a verb's table of options. */
// clang-format off
#define RS_WINDOW_OPTIONS \
	{ .name = "from", .value = "TIME", .help = "Start this long after the start, as in 90s or 250ms; -5min counts from the end" }, \
	{ .name = "to", .value = "TIME", .help = "Stop at this time, written likewise" }, \
	{ .name = "steps", .value = "A-B", .help = "Only these steps: 10-19, 10- or 10" }, \
	{ .name = "ranks", .value = "LIST", .help = "Show only these ranks, as in 0-7,16" }, \
	{ .name = "attempt", .value = "N", .help = "Only this attempt of a restarted job, from 0" }
// clang-format on

/* `values` are those of the rows above. Says what is wrong; otherwise free the window's ranks. */
int rs_cli_parse_window(const struct rs_verb *verb, const char *const *values,
			struct rs_window *window);
/* The value of --attempt alone, which may be NULL. */
int rs_cli_parse_attempt(const struct rs_verb *verb, const char *value, int32_t *attempt);
/* Applies it, and first diagnoses the whole attempt unless diagnosis is NULL. */
int rs_cli_narrow(const struct rs_window *window, struct rs_model *model,
		  struct rs_diagnosis *diagnosis, struct rs_error *error);

#endif
