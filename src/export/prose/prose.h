/*
 * prose.h - findings in plain words. Sentences hold text from the input, so whoever prints them
 * must escape them.
 */
#ifndef RS_EXPORT_PROSE_PROSE_H
#define RS_EXPORT_PROSE_PROSE_H

#include "analysis/diagnosis.h"
#include "analysis/diff.h"
#include "analysis/report.h"
#include "base/text.h"
#include "export/encoding/json_writer.h"

/* Paragraphs, the weightiest first. Release with rs_prose_fini(). */
typedef RS_ARRAY(char *) rs_prose;

rs_prose rs_prose_of_losses(const struct rs_losses *losses);
/* Those, after what there is to say of the attempts and the outline. */
rs_prose rs_prose_of_report(const struct rs_report *report);
/* A string to free: the hosts to do without, as `sbatch --exclude` takes them. */
char *rs_excluded_hosts(const struct rs_goodput *goodput);
/* The range that the time goes in, or else the function and line; or empty. */
struct rs_phrase rs_say_where(const struct rs_delay *delay);
/* At least one. */
rs_prose rs_prose_of_diff(const struct rs_diff *diff);
/* The lines on what the job is: its size, its versions, and how its ranks are connected. */
void rs_prose_write_job(const struct rs_report *report, struct rs_out *out);

struct rs_answer {
	char *text; /* a few sentences that lead with the cause */
	rs_prose advice;
};

/* The diagnosis is of the model's last attempt. */
struct rs_answer rs_prose_of_diagnosis(const struct rs_model *model,
				       const struct rs_diagnosis *diagnosis);
/* That, where the finding is from a log. */
struct rs_answer rs_prose_of_log(const struct rs_model *model,
				 const struct rs_diagnosis *diagnosis);
void rs_answer_fini(struct rs_answer *answer);
/* NULL where the cause has none of its own. */
const char *rs_advice_for(const struct rs_explanation *cause);
/* Strings to free. The first is empty where nothing is known beyond the verdict. */
char *rs_prose_of_cause(const struct rs_model *model, const struct rs_diagnosis *diagnosis);
char *rs_prose_of_evidence(const struct rs_model *model, const struct rs_evidence *evidence);

/* Takes the text, and leaves it empty. */
void rs_prose_add(rs_prose *prose, struct rs_text *text);
void rs_prose_write(const rs_prose *prose, struct rs_out *out);
void rs_prose_put(const rs_prose *prose, struct rs_json_writer *json, const char *key);
void rs_prose_fini(rs_prose *prose);

#endif
