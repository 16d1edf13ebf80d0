/* diagnose.c - `ringside diagnose`. */
#include "cli/window.h"
#include "export/json/diagnosis.h"
#include "export/text/diagnosis.h"

enum {
	JSON,
	ATTEMPT
};

enum {
	EXIT_FAULT = 1,
	EXIT_UNKNOWN = 3
};

static int run(const struct rs_arguments *arguments)
{
	struct rs_window window = { .attempt = RS_EVERY_ATTEMPT };
	struct rs_diagnosis diagnosis;
	struct rs_error error;

	if (rs_cli_parse_attempt(arguments->verb, arguments->values[ATTEMPT], &window.attempt))
		return RS_EXIT_USAGE;
	struct rs_model *model = rs_cli_load(arguments, true);
	if (!model)
		return RS_EXIT_USAGE;
	if (window.attempt >= 0 && rs_window_apply(&window, model, &error)) {
		rs_message("%s: %s", arguments->operands[0], error.message);
		rs_model_close(model);
		return RS_EXIT_USAGE;
	}
	rs_diagnose(model, 0, &diagnosis);
	struct rs_out *out = rs_out_stdout();
	if (arguments->values[JSON])
		rs_diagnosis_write_json(out, model, &diagnosis);
	else
		rs_diagnosis_write_text(out, model, &diagnosis);
	int status = rs_cli_finish(out, arguments->values[JSON] ? NULL : model);
	if (!status && diagnosis.verdict > RS_VERDICT_INTERRUPTED)
		status = diagnosis.verdict == RS_VERDICT_UNKNOWN ? EXIT_UNKNOWN : EXIT_FAULT;
	rs_diagnosis_fini(&diagnosis);
	rs_model_close(model);
	return status;
}

static const struct rs_option options[] = {
	[JSON] = { .name = "json",
		   .help = "Print JSON, with all the evidence and the warnings in it" },
	[ATTEMPT] = { .name = "attempt",
		      .value = "N",
		      .help = "Judge this attempt of a restarted job, from 0, and not the last" },
	{ 0 },
};

static const struct rs_example examples[] = {
	{ "ringside diagnose run1",
	  "Name the rank that hangs the job, while it runs or afterwards" },
	{ "ringside diagnose node1 node2 --json", "Join the folders of two nodes, for a program" },
	{ 0 },
};

const struct rs_verb rs_verb_diagnose = {
	.name = "diagnose",
	.summary = "Say why a job is or was stuck, and which rank is at fault",
	.usage = "PATH... [--json] [--attempt N]",
	.description = "Exits with 0 for healthy or interrupted, 1 for a fault and 3 when the "
		       "evidence is too thin.",
	.options = options,
	.examples = examples,
	.operands = RS_OPERANDS_PATHS,
	.run = run,
};
