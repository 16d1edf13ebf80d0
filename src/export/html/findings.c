/* The page's words: the verdict, the findings and the warnings. */
#include "export/html/parts.h"
#include "export/prose/prose.h"

enum {
	MOST_EVIDENCE = 12,
	MOST_SENTENCES = 20,
	MOST_WARNINGS = 40,
	MOST_STRAGGLERS = 8,
};

static void put_sentences(struct rs_json_writer *json, const char *key, char *const *sentences,
			  size_t count)
{
	rs_json_begin_array(json, key);
	for (size_t i = 0; i < RS_MIN(count, MOST_SENTENCES); i++)
		rs_page_put_text(json, NULL, sentences[i], RS_SENTENCE_BYTES);
	rs_json_end_array(json);
}

void rs_page_put_evidence(struct rs_page *page, const char *key, const struct rs_evidence *evidence)
{
	char *message = rs_prose_of_evidence(page->report->model, evidence);

	rs_page_put_text(&page->json, key, message, RS_SENTENCE_BYTES);
	free(message);
}

static void put_diagnosis(struct rs_page *page)
{
	const struct rs_diagnosis *diagnosis = page->diagnosis;
	struct rs_answer answer = rs_prose_of_diagnosis(page->report->model, diagnosis);
	struct rs_json_writer *json = &page->json;

	rs_json_begin_object(json, "diagnosis");
	rs_json_put_string(json, "verdict", rs_verdict_name(diagnosis->verdict));
	rs_json_put_bool(json, "isFault", rs_verdict_is_fault(diagnosis->verdict));
	rs_page_put_text(json, "answer", answer.text, RS_SENTENCE_BYTES);
	rs_json_put_uint(json, "evidenceCount", diagnosis->evidence.count);
	rs_json_begin_array(json, "evidence");
	for (size_t i = 0; i < RS_MIN(diagnosis->evidence.count, MOST_EVIDENCE); i++)
		rs_page_put_evidence(page, NULL, &diagnosis->evidence.items[i]);
	rs_json_end_array(json);
	put_sentences(json, "advice", answer.advice.items, answer.advice.count);
	rs_answer_fini(&answer);
	rs_json_end_object(json);
}

static void put_stragglers(struct rs_json_writer *json, const struct rs_losses *losses)
{
	rs_json_begin_array(json, "stragglers");
	for (size_t i = 0; i < RS_MIN(losses->stragglers.count, MOST_STRAGGLERS); i++) {
		rs_json_begin_object(json, NULL);
		rs_json_put_int(json, "rank", losses->stragglers.items[i].rank);
		rs_json_put_string(json, "cause",
				   rs_cause_name(losses->stragglers.items[i].delay.cause));
		rs_json_put_double(json, "late", losses->stragglers.items[i].delay.each_ns);
		rs_json_end_object(json);
	}
	rs_json_end_array(json);
}

static void put_warnings(struct rs_json_writer *json, const struct rs_model *model)
{
	rs_json_put_uint(json, "warningCount", model->warnings.count);
	rs_json_begin_array(json, "warnings");
	for (size_t i = 0; i < RS_MIN(model->warnings.count, MOST_WARNINGS); i++) {
		rs_json_begin_object(json, NULL);
		rs_json_put_string(json, "code", model->warnings.items[i].code);
		rs_page_put_text(json, "message", model->warnings.items[i].message,
				 RS_SENTENCE_BYTES);
		rs_json_end_object(json);
	}
	rs_json_end_array(json);
}

void rs_page_put_findings(struct rs_page *page)
{
	rs_prose findings = rs_prose_of_report(page->report);

	put_diagnosis(page);
	put_sentences(&page->json, "findings", findings.items, findings.count);
	put_stragglers(&page->json, &page->report->losses);
	rs_prose_fini(&findings);
	put_warnings(&page->json, page->report->model);
}
