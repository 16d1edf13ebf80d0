#include "export/encoding/unicode.h"

#include "base/memory.h"

struct range {
	uint32_t first, last;
};

static bool within(uint32_t code, const struct range *ranges, size_t count)
{
	for (size_t i = 0; i < count && ranges[i].first <= code; i++)
		if (code <= ranges[i].last)
			return true;
	return false;
}

/* Returns the length of a well-formed sequence of several bytes, or 0. */
static size_t decode(const unsigned char *bytes, uint32_t *code)
{
	static const uint32_t least[] = { 0, 0, 0x80, 0x800, 0x10000 };

	if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
		return 0;
	size_t length = 2 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
	*code = bytes[0] & (0x7fU >> length);
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		*code = *code << 6 | (bytes[i] & 0x3f);
	}
	bool is_surrogate = *code >= 0xd800 && *code <= 0xdfff;
	return *code < least[length] || *code > 0x10ffff || is_surrogate ? 0 : length;
}

bool rs_unicode_next(const char **text, struct rs_character *character)
{
	const unsigned char *bytes = (const unsigned char *)*text;
	uint32_t code = bytes[0];

	if (!code)
		return false;
	size_t length = code < 0x80 ? 1 : decode(bytes, &code);
	if (length)
		*character = (struct rs_character){ code, *text, length };
	else
		*character = (struct rs_character){ 0xfffd, "\xef\xbf\xbd", 3 };
	*text += length ? length : 1;
	return true;
}

bool rs_unicode_is_control(uint32_t code)
{
	static const struct range controls[] = {
		{ 0, 0x1f },        { 0x7f, 0x9f },     { 0x61c, 0x61c },
		{ 0x200b, 0x200f }, { 0x2028, 0x202e }, { 0x2060, 0x206f },
		{ 0xfeff, 0xfeff }, { 0xfff9, 0xfffb }, { 0xe0000, 0xe007f },
	};
	return within(code, controls, RS_COUNT_OF(controls));
}

/* The large blocks only: wcwidth() would need a UTF-8 locale, which containers often lack. */
unsigned rs_unicode_width(uint32_t code)
{
	static const struct range combining[] = { { 0x300, 0x36f }, { 0xfe00, 0xfe0f } };
	static const struct range wide[] = {
		{ 0x1100, 0x115f }, { 0x2e80, 0xa4cf },   { 0xac00, 0xd7a3 },   { 0xf900, 0xfaff },
		{ 0xff00, 0xff60 }, { 0x1f300, 0x1faff }, { 0x20000, 0x3fffd },
	};

	if (within(code, combining, RS_COUNT_OF(combining)))
		return 0;
	return 1 + within(code, wide, RS_COUNT_OF(wide));
}
