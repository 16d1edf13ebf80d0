#include "export/prose/prose.h"

#include "export/encoding/terminal.h"

void rs_prose_add(rs_prose *prose, struct rs_text *text)
{
	*RS_PUSH(*prose) = rs_text_take(text);
}

void rs_prose_write(const rs_prose *prose, struct rs_out *out)
{
	RS_EACH(paragraph, *prose)
		rs_terminal_paragraph(out, "", *paragraph);
}

void rs_prose_put(const rs_prose *prose, struct rs_json_writer *json, const char *key)
{
	rs_json_begin_array(json, key);
	RS_EACH(paragraph, *prose)
		rs_json_put_string(json, NULL, *paragraph);
	rs_json_end_array(json);
}

void rs_prose_fini(rs_prose *prose)
{
	RS_EACH(paragraph, *prose)
		free(*paragraph);
	free((void *)prose->items);
	*prose = (rs_prose){ 0 };
}
