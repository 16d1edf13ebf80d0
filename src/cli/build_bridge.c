/* build_bridge.c - builds the PyTorch bridge ahead of a job. */
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "cli/cli.h"
#include "supervisor/setup.h"

enum {
	PYTHON
};

static const char script[] =
	"import os, sys\n"
	"sys.path.insert(0, os.path.dirname(sys.argv[1]) + '/ringside/site')\n"
	"try: import torch\n"
	"except ImportError: sys.exit('ringside: %s has no PyTorch; name the job\\'s "
	"Python with --python' % sys.executable)\n"
	"from ringside_probe.build import main\n"
	"main()\n";

static int run(const struct rs_arguments *arguments)
{
	const char *python = arguments->values[PYTHON] ? arguments->values[PYTHON] : "python3";
	char library[PATH_MAX];
	struct rs_error error;

	if (rs_setup_find_library(library, sizeof library, &error)) {
		rs_message("%s", error.message);
		return RS_EXIT_USAGE;
	}
	execlp(python, python, "-c", script, library, (char *)NULL);
	rs_message("cannot run %s: %s; name the job's Python with --python", python,
		   strerror(errno));
	return RS_EXIT_USAGE;
}

static const struct rs_option options[] = {
	[PYTHON] = { "python", 0, "FILE", .help = "The job's Python (default: python3)" },
	{ 0 },
};

static const struct rs_example examples[] = {
	{ "RINGSIDE_CACHE=/opt/ringside-cache ringside build-bridge",
	  "Put the bridge into an image that will have no compiler" },
	{ 0 },
};

const struct rs_verb rs_verb_build_bridge = {
	.name = "build-bridge",
	.summary = "Build the PyTorch bridge now, rather than beside the first job",
	.usage = "[--python FILE]",
	.description =
		"A job that finds no bridge is watched from Python, with approximate times, "
		"while one is built. This builds it beforehand, and exits with 1 if it cannot.",
	.options = options,
	.examples = examples,
	.operands = RS_OPERANDS_NONE,
	.run = run,
};
