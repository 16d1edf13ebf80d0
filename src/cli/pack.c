/* pack.c - the unlisted verb through which the Python package gets a job's operations. */
#include "cli/verbs.h"
#include "export/arrow_pack.h"

static int run(const struct rs_arguments *arguments)
{
	struct rs_model *model = rs_cli_load(arguments, false);

	if (!model)
		return RS_EXIT_USAGE;
	struct rs_out *out = rs_out_stdout();
	rs_arrow_pack(model, out);
	int status = rs_cli_finish(out, NULL);
	rs_model_close(model);
	return status;
}

const struct rs_verb rs_verb_pack = {
	.name = "_pack",
	.summary = "Write the operations for this release's Python package",
	.usage = "PATH...",
	.operands = RS_OPERANDS_PATHS,
	.run = run,
};
