#include "export/encoding/pickle.h"

#include "base/pickle_opcodes.h"
#include "export/encoding/unicode.h"

static void put(struct rs_out *out, unsigned byte)
{
	rs_out_char(out, (char)byte);
}

static void put_little_endian(struct rs_out *out, uint64_t value, unsigned bytes)
{
	for (unsigned i = 0; i < bytes; i++)
		put(out, (uint8_t)(value >> 8 * i));
}

void rs_pickle_begin(struct rs_out *out)
{
	put(out, PROTO);
	put(out, 2);
}

void rs_pickle_end(struct rs_out *out)
{
	put(out, STOP);
}

void rs_pickle_none(struct rs_out *out)
{
	put(out, NONE);
}

void rs_pickle_bool(struct rs_out *out, bool value)
{
	put(out, value ? NEWTRUE : NEWFALSE);
}

void rs_pickle_int(struct rs_out *out, int64_t value)
{
	bool is_byte = value >= 0 && value <= UINT8_MAX;

	put(out, is_byte ? BININT1 : LONG1);
	if (!is_byte)
		put(out, sizeof value);
	put_little_endian(out, (uint64_t)value, is_byte ? 1 : sizeof value);
}

static bool is_ascii(const char *text, size_t length)
{
	uint64_t bits = 0, word;

	for (; length >= sizeof word; text += sizeof word, length -= sizeof word) {
		memcpy(&word, text, sizeof word);
		bits |= word;
	}
	while (length--)
		bits |= (unsigned char)text[length];
	return !(bits & 0x8080808080808080U);
}

void rs_pickle_utf8(struct rs_out *out, const char *text, size_t length)
{
	put(out, BINUNICODE);
	put_little_endian(out, length, 4);
	rs_out_bytes(out, text, length);
}

void rs_pickle_text(struct rs_out *out, const char *text)
{
	struct rs_character character;
	size_t length = strlen(text);

	if (is_ascii(text, length)) {
		rs_pickle_utf8(out, text, length);
		return;
	}
	length = 0;
	for (const char *rest = text; rs_unicode_next(&rest, &character);)
		length += character.length;
	put(out, BINUNICODE);
	put_little_endian(out, length, 4);
	while (rs_unicode_next(&text, &character))
		rs_out_bytes(out, character.bytes, character.length);
}

void rs_pickle_make_pair(struct rs_out *out)
{
	put(out, TUPLE2);
}

void rs_pickle_begin_list(struct rs_out *out)
{
	put(out, EMPTY_LIST);
	put(out, MARK);
}

void rs_pickle_end_list(struct rs_out *out)
{
	put(out, APPENDS);
}

void rs_pickle_begin_dict(struct rs_out *out)
{
	put(out, EMPTY_DICT);
	put(out, MARK);
}

void rs_pickle_end_dict(struct rs_out *out)
{
	put(out, SETITEMS);
}
