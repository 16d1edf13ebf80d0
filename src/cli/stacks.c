/* stacks.c - `ringside stacks`. */
#include "export/stacks.h"
#include "cli/cli.h"
#include "export/json/warnings.h"

enum {
	JSON
};

static void write_json(struct rs_out *out, const struct rs_model *model,
		       const rs_stack_groups *groups)
{
	struct rs_json_writer json = { .out = out, .line_depth = 2 };

	rs_json_begin_object(&json, NULL);
	rs_json_put_int(&json, "schema", 1);
	rs_stacks_put(&json, groups);
	rs_json_put_warnings(&json, model);
	rs_json_end_object(&json);
}

static int run(const struct rs_arguments *arguments)
{
	struct rs_model *model = rs_cli_load(arguments, true);

	if (!model)
		return RS_EXIT_USAGE;
	struct rs_attempt attempt = rs_model_last_attempt(model);
	rs_stack_groups groups = rs_group_stacks(&attempt, INT64_MAX, true);
	if (!groups.count)
		groups = rs_group_timeouts(&model->statements);
	struct rs_out *out = rs_out_stdout();
	if (!groups.count)
		rs_model_warn(
			model, "no-stacks",
			"%s holds no stacks; `ringside run` samples those of Python 3.9 to 3.14",
			arguments->operands[0]);
	if (arguments->values[JSON])
		write_json(out, model, &groups);
	else
		rs_stacks_write_text(out, &groups, false);
	int status = rs_cli_finish(out, arguments->values[JSON] ? NULL : model);
	rs_stack_groups_fini(&groups);
	rs_model_close(model);
	return status;
}

static const struct rs_option options[] = {
	[JSON] = { .name = "json", .help = "Print JSON, with the warnings in it" },
	{ 0 },
};

static const struct rs_example examples[] = {
	{ "ringside stacks run1", "See where each rank is, or was when it ended" },
	{ 0 },
};

const struct rs_verb rs_verb_stacks = {
	.name = "stacks",
	.summary = "Print the ranks' last Python stacks, with those that agree as one",
	.usage = "PATH... [--json]",
	.description =
		"Reads only the recording, so it works while the job runs and after it was killed.",
	.options = options,
	.examples = examples,
	.operands = RS_OPERANDS_PATHS,
	.run = run,
};
