/*
 * windows.c - the unlisted verb through which the Python package shares a job's windows out.
 *
 *   plan PATH...         writes the number of windows on a line, and the plan; 0 for a short job
 *   summarize FIRST END  reads a plan, and writes the summaries of those windows
 *   merge PATH...        reads the summaries of all windows in order, and writes the report
 */
#include <string.h>

#include "analysis/summary/summary.h"
#include "base/stream.h"
#include "cli/verbs.h"
#include "export/report.h"
#include "import/plan.h"
#include "model/settings.h"

static int refuse(const char *what)
{
	rs_message(
		"the %s is damaged or from another release; install one release on every machine",
		what);
	return RS_EXIT_USAGE;
}

static int write_plan(const struct rs_model *model)
{
	struct rs_out *out = rs_out_stdout();
	struct rs_buffer bytes = { 0 };
	struct rs_plan plan = { 0 };

	if (model->is_tail) {
		rs_plan_init(&plan, model);
		rs_plan_pack(&plan, &bytes);
	}
	rs_out_uint(out, model->is_tail ? rs_plan_window_count(&plan) : 0);
	rs_out_char(out, '\n');
	if (bytes.length)
		rs_out_bytes(out, bytes.bytes, bytes.length);
	rs_buffer_fini(&bytes);
	rs_plan_fini(&plan);
	return rs_cli_finish(out, NULL);
}

static int write_summaries(struct rs_plan *plan, size_t first, size_t end)
{
	struct rs_out *out = rs_out_stdout();
	struct rs_error error;

	for (size_t window = first; window < RS_MIN(end, rs_plan_window_count(plan)) && !out->error;
	     window++) {
		struct rs_buffer bytes = { 0 };
		struct rs_model *model;
		struct rs_report report;
		if (rs_plan_load(plan, window, &model, &error)) {
			rs_message("%s", error.message);
			return RS_EXIT_USAGE;
		}
		/* A worker that lacks some node's folder must not give a smaller answer. */
		if (model->ranks.count < plan->folders.count) {
			rs_message("%s", "some of the job's folders cannot be read here; every "
					 "worker needs them all");
			rs_model_close(model);
			return RS_EXIT_USAGE;
		}
		rs_report_init(&report, model);
		rs_summary_pack(&report, &bytes);
		rs_out_bytes(out, bytes.bytes, bytes.length);
		rs_buffer_fini(&bytes);
		rs_report_fini(&report);
		rs_model_close(model);
	}
	return rs_cli_finish(out, NULL);
}

static int summarize(struct rs_stream *in, const char *const *numbers)
{
	struct rs_text bytes = { 0 };
	struct rs_plan plan;

	rs_memory_tune();
	rs_stream_read_rest(in, &bytes);
	struct rs_cursor packed = rs_cursor_over((const uint8_t *)bytes.items, bytes.count);
	int status = rs_plan_unpack(&plan, &packed)
			     ? write_summaries(&plan, strtoull(numbers[0], NULL, 10),
					       strtoull(numbers[1], NULL, 10))
			     : refuse("plan");
	rs_plan_fini(&plan);
	RS_CLEAR(bytes);
	return status;
}

static bool merge_next(struct rs_summary *summary, struct rs_buffer *block)
{
	uint32_t head[2];

	block->length = 0;
	if (fread(head, sizeof head, 1, stdin) != 1)
		return false;
	rs_buffer_add(block, head, sizeof head);
	uint8_t *room = rs_buffer_room(block, head[0]);
	block->length += room ? fread(room, 1, head[0], stdin) : 0;
	return rs_summary_merge(summary, block);
}

static int merge(struct rs_model *tail)
{
	struct rs_summary *summary = rs_summary_create(tail);
	struct rs_buffer block = { 0 };
	size_t count = 0;

	rs_check_recorded_settings(tail);
	while (merge_next(summary, &block))
		count++;
	int status = block.length || !count ? refuse("summary") : 0;
	if (!status) {
		struct rs_out *out = rs_out_stdout();
		rs_report_write_json(rs_summary_finish(summary, tail), out);
		status = rs_cli_finish(out, NULL);
	}
	rs_buffer_fini(&block);
	rs_summary_close(summary);
	return status;
}

static int run(const struct rs_arguments *arguments)
{
	const char *task = arguments->operands[0];
	struct rs_arguments paths = { arguments->verb, .operands = arguments->operands + 1,
				      arguments->operand_count - 1 };
	struct rs_stream *in;

	if (strcmp(task, "summarize") == 0 && paths.operand_count == 2 &&
	    !rs_stream_open("-", &in)) {
		int status = summarize(in, paths.operands);
		rs_stream_close(in);
		return status;
	}
	if (!paths.operand_count || (strcmp(task, "plan") != 0 && strcmp(task, "merge") != 0))
		return rs_cli_misuse(arguments->verb, "there is no such task");
	struct rs_model *model = rs_cli_load(&paths, true);
	int status = !model ? RS_EXIT_USAGE : *task == 'p' ? write_plan(model) : merge(model);
	rs_model_close(model);
	return status;
}

const struct rs_verb rs_verb_windows = {
	.name = "_windows",
	.summary = "Plan, summarize and merge a job's windows for this release's Python package",
	.usage = "TASK OPERAND...",
	.operands = RS_OPERANDS_PATHS,
	.run = run,
};
