#include "export/text/diagnosis.h"

#include "export/encoding/terminal.h"
#include "export/prose/prose.h"
#include "export/stacks.h"

enum {
	MOST_OF_A_KIND = 4
};

static void write_evidence(struct rs_out *out, const struct rs_model *model,
			   const struct rs_diagnosis *diagnosis)
{
	const struct rs_evidence *items = diagnosis->evidence.items;

	for (size_t first = 0, end; first < diagnosis->evidence.count; first = end) {
		for (end = first;
		     end < diagnosis->evidence.count && items[end].kind == items[first].kind; end++)
			if (end - first < MOST_OF_A_KIND) {
				char *message = rs_prose_of_evidence(model, &items[end]);
				rs_terminal_paragraph(out, "  - ", message);
				free(message);
			}
		if (end - first > MOST_OF_A_KIND)
			rs_terminal_line(out, RS_DIM,
					 "    and %zu more like these (--json has all)",
					 end - first - MOST_OF_A_KIND);
	}
}

void rs_diagnosis_write_text(struct rs_out *out, const struct rs_model *model,
			     const struct rs_diagnosis *diagnosis)
{
	enum rs_style style = rs_verdict_is_fault(diagnosis->verdict)    ? RS_RED
			      : diagnosis->verdict == RS_VERDICT_HEALTHY ? RS_GREEN
									 : RS_YELLOW;
	struct rs_answer answer = rs_prose_of_diagnosis(model, diagnosis);
	bool has_several =
		model->ranks.items[0].attempt != model->ranks.items[model->ranks.count - 1].attempt;

	rs_terminal_paragraph(out, "", answer.text);
	rs_terminal_line(out, RS_PLAIN, "%s", "");
	if (has_several)
		rs_terminal_line(out, style, "Verdict: %s (attempt %d, the last)",
				 rs_verdict_name(diagnosis->verdict), diagnosis->attempt);
	else
		rs_terminal_line(out, style, "Verdict: %s", rs_verdict_name(diagnosis->verdict));
	if (diagnosis->cause.failure)
		rs_terminal_line(out, style, "Cause: %s",
				 rs_failure_name(diagnosis->cause.failure));
	if (diagnosis->evidence.count)
		rs_terminal_line(out, RS_BOLD, "Evidence");
	write_evidence(out, model, diagnosis);
	rs_stacks_write_text(out, &diagnosis->stacks, true);
	if (answer.advice.count)
		rs_terminal_line(out, RS_BOLD, "What to try");
	RS_EACH(advice, answer.advice)
		rs_terminal_paragraph(out, "  - ", *advice);
	rs_answer_fini(&answer);
}
