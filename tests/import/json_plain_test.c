#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/map.h"
#include "import/json/plain.h"

enum {
	LONGEST = 400,
	TRIES = 20000,
};

static bool is_delimiter(char byte)
{
	return (unsigned char)byte <= ' ' || strchr(",:{}[]", byte);
}

/* What plain.h says, a byte at a time. */
static const char *expected_end(const char *start, const char *limit)
{
	bool is_inside = false, has_just_closed = false;
	int depth = 0;

	for (const char *at = start; at < limit; at++) {
		if (*at == '\\' || (has_just_closed && !is_delimiter(*at)) ||
		    (*at == '"' && !is_inside && !is_delimiter(at[-1])))
			return NULL;
		has_just_closed = *at == '"' && is_inside;
		is_inside ^= *at == '"';
		depth += is_inside ? 0 : (*at == '{') - (*at == '}');
		if (!depth)
			return at + 1;
	}
	return NULL;
}

static size_t write_object(char *text, uint64_t seed)
{
	static const char *const tidy[] = { "\"key\": ", "\"a}{\",", "{",     "} ",       "[1, 2]",
					    "\n    ",    "12.5,",    "\"\" ", "\"\xff\"," };
	static const char *const odd[] = { "\"", "\\", "x", "\"}" };
	size_t length = (size_t)(stpcpy(text, "{{") - text);

	while (length < LONGEST) {
		seed = rs_hash_mix(seed, length);
		const char *piece = seed % 60 ? tidy[(seed >> 8) % RS_COUNT_OF(tidy)]
					      : odd[(seed >> 8) % RS_COUNT_OF(odd)];
		length = (size_t)(stpcpy(text + length, piece) - text);
	}
	return length;
}

static void every_scanner_finds_the_end_that_a_plain_loop_does(void **state)
{
	size_t past_a_block = 0;

	(void)state;
	for (uint64_t seed = 0; seed < TRIES; seed++) {
		char text[LONGEST + 2 * RS_STREAM_PADDING] = { 0 };
		const char *limit = text + write_object(text, seed) - seed % LONGEST;
		const char *end = expected_end(text, limit);
		assert_ptr_equal(rs_json_plain_end(text, limit), end);
		assert_ptr_equal(rs_json_plain_end_portably(text, limit), end);
		past_a_block += end && end > text + 64;
	}
	assert_true(past_a_block > TRIES / 20);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_scanner_finds_the_end_that_a_plain_loop_does),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
