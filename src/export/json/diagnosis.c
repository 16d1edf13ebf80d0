#include "export/json/diagnosis.h"

#include "export/json/report.h"

void rs_json_put_ranks(struct rs_json_writer *json, const char *key, const rs_rank_list *ranks)
{
	unsigned line_depth = json->line_depth;

	rs_json_begin_array(json, key);
	json->line_depth = 0;
	RS_EACH(rank, *ranks)
		rs_json_put_int(json, NULL, *rank);
	rs_json_end_array(json);
	json->line_depth = line_depth;
}

static void put_evidence(struct rs_json_writer *json, const struct rs_model *model,
			 const struct rs_evidence *evidence)
{
	rs_json_begin_object(json, NULL);
	rs_json_put_string(json, "kind", evidence->kind);
	rs_json_put_string(json, "message", evidence->message);
	rs_json_put_ranks(json, "ranks", &evidence->ranks);
	rs_json_put_ranks(json, "awaited", &evidence->awaited);
	rs_json_put_string(json, "group",
			   evidence->group == RS_NONE ? NULL
						      : model->groups.items[evidence->group].name);
	rs_json_put_string(json, "op", rs_kind_name(evidence->op_kind));
	rs_json_put_int_if(json, "seq", evidence->seq, evidence->seq);
	rs_json_put_int_if(json, "channel", evidence->channel >= 0, evidence->channel);
	rs_json_put_int_if(json, "peer", evidence->peer >= 0, evidence->peer);
	rs_json_put_string(json, "wait", rs_wait_name(evidence->wait));
	rs_json_end_object(json);
}

void rs_diagnosis_write_json(struct rs_out *out, const struct rs_model *model,
			     const struct rs_diagnosis *diagnosis)
{
	struct rs_json_writer json = { .out = out, .line_depth = 2 };

	rs_json_begin_object(&json, NULL);
	rs_json_put_int(&json, "schema", 1);
	rs_json_put_string(&json, "verdict", rs_verdict_name(diagnosis->verdict));
	rs_json_put_string(&json, "answer", diagnosis->answer);
	rs_json_put_int(&json, "attempt", diagnosis->attempt);
	rs_json_put_ranks(&json, "culprits", &diagnosis->culprits);
	rs_json_put_bool(&json, "tie", diagnosis->is_tie);
	rs_json_put_ranks(&json, "blocked", &diagnosis->blocked);
	rs_json_begin_array(&json, "evidence");
	RS_EACH(evidence, diagnosis->evidence)
		put_evidence(&json, model, evidence);
	rs_json_end_array(&json);
	rs_json_begin_array(&json, "advice");
	RS_EACH(advice, diagnosis->advice)
		rs_json_put_string(&json, NULL, *advice);
	rs_json_end_array(&json);
	rs_json_put_warnings(&json, model);
	rs_json_end_object(&json);
}
