/* doctor.c - `ringside doctor`. */
#include "base/archive.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/doctor/checks.h"
#include "export/encoding/terminal.h"
#include "export/json/warnings.h"
#include "import/import.h"
#include "import/nsys/database.h"

enum {
	OUTPUT,
	JSON
};

static void write_json(const struct rs_checkup *checkup, struct rs_out *out)
{
	struct rs_json_writer json = { .out = out, .line_depth = 2 };

	rs_json_begin_object(&json, NULL);
	rs_json_put_int(&json, "schema", 1);
	rs_json_begin_array(&json, "checks");
	RS_EACH(check, checkup->checks) {
		rs_json_begin_object(&json, NULL);
		rs_json_put_string(&json, "subject", check->subject);
		rs_json_put_bool(&json, "ok", check->is_fine);
		rs_json_put_string(&json, "message", check->message);
		rs_json_end_object(&json);
	}
	rs_json_end_array(&json);
	rs_json_put_warnings(&json, checkup->notes);
	rs_json_end_object(&json);
}

/* What is amiss follows as warnings. */
static void write_text(const struct rs_checkup *checkup, struct rs_out *out)
{
	RS_EACH(check, checkup->checks) {
		struct rs_text label = { 0 };
		rs_text_add(&label, "%-12s", check->subject);
		rs_terminal_paragraph(out, rs_text_phrase(&label).text,
				      check->is_fine ? check->message : "see the warning below");
	}
}

static void check_sqlite(struct rs_checkup *checkup)
{
	if (rs_sqlite_version())
		rs_checkup_add(checkup, "SQLite", NULL, "%s, for Nsight Systems exports",
			       rs_sqlite_version());
	else
		rs_checkup_add(checkup, "SQLite", "no-sqlite",
			       "libsqlite3.so.0 is missing or too old, so Nsight Systems exports "
			       "cannot be read; " RS_SQLITE_REMEDY);
}

static void check_archives(struct rs_checkup *checkup)
{
	if (rs_archive_version())
		rs_checkup_add(checkup, "Archives", NULL, "%s, for tar, zip, xz and bzip2",
			       rs_archive_version());
	else
		rs_checkup_add(
			checkup, "Archives", "no-libarchive",
			"this build cannot read a tar, zip, xz or bzip2 file; " RS_ARCHIVE_REMEDY);
}

static int run(const struct rs_arguments *arguments)
{
	const char *folder =
		arguments->values[OUTPUT] ? arguments->values[OUTPUT] : getenv("RINGSIDE_DIR");
	struct rs_checkup checkup = { .notes = rs_model_create() };

	rs_check_libraries(&checkup);
	check_sqlite(&checkup);
	check_archives(&checkup);
	rs_check_storage(&checkup, folder && *folder ? folder : ".");
	rs_check_variables(&checkup);
	struct rs_out *out = rs_out_stdout();
	(arguments->values[JSON] ? write_json : write_text)(&checkup, out);
	int status = rs_cli_finish(out, arguments->values[JSON] ? NULL : checkup.notes);
	RS_CLEAR(checkup.checks);
	rs_model_close(checkup.notes);
	return status;
}

static const struct rs_option options[] = {
	[OUTPUT] = { "output", 'o', "DIR",
		     .help = "Check this output folder (default: $RINGSIDE_DIR, else this one)" },
	[JSON] = { .name = "json", .help = "Print JSON, with the warnings in it" },
	{ 0 },
};

static const struct rs_example examples[] = {
	{ "ringside doctor", "Check this machine and NCCL's variables" },
	{ "srun -N1 ringside doctor -o /scratch/job1",
	  "Check a compute node, as the job would see it" },
	{ 0 },
};

const struct rs_verb rs_verb_doctor = {
	.name = "doctor",
	.summary = "Say what will and will not be recorded here, and check NCCL's variables",
	.usage = "[-o DIR] [--json]",
	.description = "Run it in the job's own environment. It needs no GPU, and exits with 0 "
		       "whatever it finds.",
	.options = options,
	.examples = examples,
	.operands = RS_OPERANDS_NONE,
	.run = run,
};
