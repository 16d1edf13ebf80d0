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

/*
 * As rs_cli_load(), then applies the window. `values` are those of the rows above, and
 * usual_attempt stands in for a missing --attempt.
 */
struct rs_model *rs_cli_load_window(const struct rs_arguments *arguments, const char *const *values,
				    int32_t usual_attempt);
/* The same, and diagnoses the whole attempt unless diagnosis is NULL or it fails. */
struct rs_model *rs_cli_load_diagnosed(const struct rs_arguments *arguments,
				       const char *const *values, int32_t usual_attempt,
				       struct rs_diagnosis *diagnosis);

#endif
