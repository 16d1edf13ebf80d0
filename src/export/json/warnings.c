#include "export/json/warnings.h"

void rs_json_put_warnings(struct rs_json_writer *json, const struct rs_model *model)
{
	rs_json_begin_array(json, "warnings");
	RS_EACH(warning, model->warnings) {
		rs_json_begin_object(json, NULL);
		rs_json_put_string(json, "code", warning->code);
		rs_json_put_string(json, "message", warning->message);
		rs_json_end_object(json);
	}
	rs_json_end_array(json);
}
