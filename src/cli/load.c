/* load.c - from a verb's paths to the model. */
#include "cli/cli.h"
#include "import/import.h"

struct rs_model *rs_cli_load(const struct rs_arguments *arguments)
{
	struct rs_model *model = NULL;
	struct rs_error error;

	rs_memory_tune();
	if (rs_import(arguments->operands, arguments->operand_count, &model, &error)) {
		rs_cli_say("%s", error.message);
		return NULL;
	}
	return model;
}

int rs_cli_finish(struct rs_out *out, const struct rs_model *model)
{
	struct rs_error error;
	int failed = rs_out_close(out, &error);

	if (model)
		rs_cli_print_warnings(model);
	if (failed)
		rs_cli_say("%s", error.message);
	return failed ? RS_EXIT_USAGE : 0;
}
