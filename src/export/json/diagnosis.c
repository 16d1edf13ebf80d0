#include "export/json/diagnosis.h"

#include "export/json/warnings.h"
#include "export/prose/prose.h"
#include "export/stacks.h"

static void put_ranks(struct rs_json_writer *json, const char *key, const rs_rank_list *ranks)
{
	rs_json_put_numbers(json, key, ranks->items, ranks->count);
}

static void put_evidence(struct rs_json_writer *json, const struct rs_model *model,
			 const struct rs_evidence *evidence)
{
	const struct rs_made_call *call = &evidence->call;
	const struct rs_stopped_link *stop = &evidence->stop;
	bool is_link = evidence->kind == RS_EVIDENCE_LINK;
	char *message = rs_prose_of_evidence(model, evidence);

	rs_json_begin_object(json, NULL);
	rs_json_put_string(json, "kind", rs_evidence_kind_name(evidence->kind));
	rs_json_put_string(json, "message", message);
	put_ranks(json, "ranks", &evidence->ranks);
	put_ranks(json, "awaited", &evidence->awaited);
	rs_json_put_string(json, "group", call->group ? call->group->name : NULL);
	rs_json_put_string(json, "op", rs_kind_name(call->kind));
	rs_json_put_int_if(json, "seq", call->seq, call->seq);
	rs_json_put_int_if(json, "channel", is_link, stop->link.channel);
	rs_json_put_int_if(json, "peer", is_link && stop->peer >= 0, stop->peer);
	rs_json_put_string(json, "wait", is_link ? rs_wait_name(stop->link.wait) : NULL);
	bool is_line = evidence->kind == RS_EVIDENCE_LINE;
	rs_json_put_string(json, "file", is_line ? evidence->said->path : NULL);
	rs_json_put_int_if(json, "line", is_line, is_line ? (int64_t)evidence->said->line : 0);
	rs_json_end_object(json);
	free(message);
}

static void put_cause(struct rs_json_writer *json, const struct rs_model *model,
		      const struct rs_diagnosis *diagnosis, const char *answer)
{
	char *text = rs_prose_of_cause(model, diagnosis);

	if (diagnosis->verdict == RS_VERDICT_HEALTHY) {
		rs_json_put_string(json, "cause", NULL);
	} else {
		rs_json_begin_object(json, "cause");
		rs_json_put_string(json, "kind", rs_failure_name(diagnosis->cause.failure));
		rs_json_put_string(json, "text", *text ? text : answer);
		rs_json_end_object(json);
	}
	free(text);
}

void rs_diagnosis_write_json(struct rs_out *out, const struct rs_model *model,
			     const struct rs_diagnosis *diagnosis)
{
	struct rs_json_writer json = { .out = out, .line_depth = 2 };
	struct rs_answer answer = rs_prose_of_diagnosis(model, diagnosis);

	rs_json_begin_object(&json, NULL);
	rs_json_put_int(&json, "schema", 1);
	rs_json_put_string(&json, "verdict", rs_verdict_name(diagnosis->verdict));
	rs_json_put_string(&json, "answer", answer.text);
	rs_json_put_int(&json, "attempt", diagnosis->attempt);
	put_ranks(&json, "culprits", &diagnosis->culprits);
	rs_json_put_bool(&json, "tie", diagnosis->is_tie);
	put_ranks(&json, "blocked", &diagnosis->blocked);
	put_cause(&json, model, diagnosis, answer.text);
	rs_json_put_int_if(&json, "step", diagnosis->step != RS_NO_STEP, (int64_t)diagnosis->step);
	rs_stacks_put(&json, &diagnosis->stacks);
	rs_json_begin_array(&json, "evidence");
	RS_EACH(evidence, diagnosis->evidence)
		put_evidence(&json, model, evidence);
	rs_json_end_array(&json);
	rs_prose_put(&answer.advice, &json, "advice");
	rs_json_put_warnings(&json, model);
	rs_json_end_object(&json);
	rs_answer_fini(&answer);
}
