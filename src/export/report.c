#include "export/report.h"

#include <inttypes.h>

#include "export/encoding/terminal.h"
#include "export/json/warnings.h"
#include "export/prose/prose.h"
#include "export/tables/sections.h"
#include "format/path.h"

static void write_sections(const struct rs_report *report, struct rs_sheet *sheet)
{
#define WRITE(name, member) rs_##name##_write(report, sheet);
	rs_goodput_write(report, sheet);
	rs_history_write(report, sheet);
	RS_REPORT_SECTIONS(WRITE)
}

static void write_failure(const struct rs_model *model, const struct rs_diagnosis *diagnosis,
			  struct rs_out *out)
{
	bool has_crashed =
		diagnosis->verdict == RS_VERDICT_DIED || diagnosis->verdict == RS_VERDICT_FAILED;
	struct rs_answer answer = rs_prose_of_diagnosis(model, diagnosis);

	rs_terminal_line(out, RS_RED, "The job %s (%s); `ringside diagnose` has the evidence.",
			 has_crashed ? "crashed"
			 : diagnosis->blocked.count || diagnosis->verdict == RS_VERDICT_STUCK
				 ? "hung"
				 : "went wrong",
			 rs_verdict_name(diagnosis->verdict));
	rs_terminal_paragraph(out, "", answer.text);
	rs_out_char(out, '\n');
	rs_answer_fini(&answer);
}

void rs_report_write_text(const struct rs_report *report, const struct rs_diagnosis *diagnosis,
			  bool every_row, struct rs_out *out)
{
	rs_prose findings = rs_prose_of_report(report);

	if (rs_verdict_is_fault(diagnosis->verdict))
		write_failure(report->model, diagnosis, out);
	rs_prose_write(&findings, out);
	if (findings.count)
		rs_out_char(out, '\n');
	rs_prose_write_job(report, out);
	write_sections(report, &(struct rs_sheet){ .out = out, .every_row = every_row });
	rs_prose_fini(&findings);
}

/* An id for the job that stays the same when it runs on or its folder is moved. */
static struct rs_path identify(const struct rs_rank *first)
{
	const char *path = first->path ? first->path : "", *name = strrchr(path, '/');
	uint64_t id = rs_hash_mix((uint64_t)first->pid,
				  first->clock_epoch_ns ? (uint64_t)first->began_ns : 0);

	if (!first->clock_epoch_ns) {
		name = name && first->ops.count ? name : path;
		id = rs_hash_mix(id ^ rs_hash_bytes(name, strlen(name)),
				 first->ops.count ? (uint64_t)rs_op_issued_ns(first->ops.items)
						  : 0);
	}
	return rs_path_of(
		"%016" PRIx64,
		rs_hash_mix(id, first->host ? rs_hash_bytes(first->host, strlen(first->host)) : 0));
}

void rs_report_write_json(const struct rs_report *report, struct rs_out *out)
{
	struct rs_json_writer json = { .out = out, .line_depth = 2 };
	rs_prose findings = rs_prose_of_report(report);

	rs_json_begin_object(&json, NULL);
	rs_json_put_int(&json, "schema", 1);
	rs_json_put_string(&json, "job_id", identify(report->model->ranks.items).text);
	rs_prose_put(&findings, &json, "findings");
	write_sections(report, &(struct rs_sheet){ .json = &json, .every_row = true });
	rs_json_put_warnings(&json, report->model);
	rs_json_end_object(&json);
	rs_prose_fini(&findings);
}
