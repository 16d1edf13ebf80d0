/* Text from an input, as the page may show it. */
#include <inttypes.h>

#include "base/text.h"
#include "export/encoding/unicode.h"
#include "export/html/parts.h"

void rs_page_put_text(struct rs_json_writer *json, const char *key, const char *text,
		      size_t most_bytes)
{
	struct rs_text shown = { 0 };
	struct rs_character character;

	if (!text || !*text) {
		rs_json_put_string(json, key, text);
		return;
	}
	while (shown.count < most_bytes && rs_unicode_next(&text, &character))
		if (rs_unicode_is_control(character.code))
			rs_text_add(&shown, "[U+%04" PRIX32 "]", character.code);
		else
			rs_text_add(&shown, "%.*s", (int)character.length, character.bytes);
	if (*text)
		rs_text_add(&shown, "\u2026");
	rs_json_put_string(json, key, shown.items);
	RS_CLEAR(shown);
}
