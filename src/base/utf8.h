/* utf8.h - code points, from UTF-16 and into UTF-8. */
#ifndef RS_BASE_UTF8_H
#define RS_BASE_UTF8_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

static inline bool rs_is_high_surrogate(uint32_t unit)
{
	return unit >> 10 == 0xd800 >> 10;
}

static inline bool rs_is_low_surrogate(uint32_t unit)
{
	return unit >> 10 == 0xdc00 >> 10;
}

static inline uint32_t rs_join_surrogates(uint32_t high, uint32_t low)
{
	return 0x10000 + ((high & 0x3ff) << 10 | (low & 0x3ff));
}

/* Writes up to four bytes and returns how many. Half a surrogate pair becomes U+FFFD. */
static inline size_t rs_utf8_put(char *into, uint32_t point)
{
	if (point < 0x80) {
		*into = (char)point;
		return 1;
	}
	if (rs_is_high_surrogate(point) || rs_is_low_surrogate(point))
		point = 0xfffd;
	size_t count = 2 + (point >= 0x800) + (point >= 0x10000);
	for (size_t i = count - 1; i; i--, point >>= 6)
		into[i] = (char)(0x80 | (point & 0x3f));
	*into = (char)(0xf00 >> count | point);
	return count;
}

#endif
