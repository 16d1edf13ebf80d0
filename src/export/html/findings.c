/* The page's words: the verdict, the findings and the warnings. */
#include "export/html/parts.h"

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

static void put_diagnosis(struct rs_json_writer *json, const struct rs_diagnosis *diagnosis)
{
	rs_json_begin_object(json, "diagnosis");
	rs_json_put_string(json, "verdict", rs_verdict_name(diagnosis->verdict));
	rs_json_put_bool(json, "isFault", rs_verdict_is_fault(diagnosis->verdict));
	rs_page_put_text(json, "answer", diagnosis->answer, RS_SENTENCE_BYTES);
	rs_json_put_uint(json, "evidenceCount", diagnosis->evidence.count);
	rs_json_begin_array(json, "evidence");
	for (size_t i = 0; i < RS_MIN(diagnosis->evidence.count, MOST_EVIDENCE); i++)
		rs_page_put_text(json, NULL, diagnosis->evidence.items[i].message,
				 RS_SENTENCE_BYTES);
	rs_json_end_array(json);
	put_sentences(json, "advice", diagnosis->advice.items, diagnosis->advice.count);
	rs_json_end_object(json);
}

static void put_stragglers(struct rs_json_writer *json, const struct rs_blame *blame)
{
	rs_json_begin_array(json, "stragglers");
	for (size_t i = 0; i < RS_MIN(blame->stragglers.count, MOST_STRAGGLERS); i++) {
		rs_json_begin_object(json, NULL);
		rs_json_put_int(json, "rank", blame->stragglers.items[i].rank);
		rs_json_put_string(json, "cause", rs_cause_name(blame->stragglers.items[i].cause));
		rs_json_put_double(json, "late", blame->stragglers.items[i].late_ns);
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
	const struct rs_blame *blame = &page->report->blame;

	put_diagnosis(&page->json, page->diagnosis);
	put_sentences(&page->json, "findings", blame->findings.items, blame->findings.count);
	put_stragglers(&page->json, blame);
	put_warnings(&page->json, page->report->model);
}
