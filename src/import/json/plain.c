#include "import/json/plain.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

enum {
	BLOCK_BYTES = 64,
	LONGEST_OBJECT = 4096,
};

/* A bit for each byte of a block. */
struct marks {
	uint64_t quotes, backslashes, openings, closings;
	uint64_t delimiters; /* blanks, commas, colons and brackets of both kinds */
};

/* Sets the bits from each opening quote up to its closing one. */
static inline uint64_t between(uint64_t quotes)
{
	quotes ^= quotes << 1;
	quotes ^= quotes << 2;
	quotes ^= quotes << 4;
	quotes ^= quotes << 8;
	quotes ^= quotes << 16;
	return quotes ^ quotes << 32;
}

static inline __attribute__((always_inline)) const char *
find_end(const char *at, const char *limit, struct marks (*mark)(const char *block))
{
	/* What the last byte of the block before was: the first is all ones or none. */
	uint64_t was_inside = 0, was_delimiter = 0, was_closing_quote = 0;

	for (unsigned depth = 0; at < limit; at += BLOCK_BYTES) {
		struct marks marks = mark(at);
		uint64_t inside = between(marks.quotes) ^ was_inside;
		uint64_t closing_quotes = marks.quotes & ~inside;
		uint64_t odd = marks.backslashes |
			       (marks.quotes & inside & ~(marks.delimiters << 1 | was_delimiter)) |
			       ((closing_quotes << 1 | was_closing_quote) & ~marks.delimiters);
		uint64_t before_odd = (odd - 1) & ~odd;
		for (uint64_t braces = (marks.openings | marks.closings) & ~inside & before_odd;
		     braces; braces &= braces - 1) {
			int place = __builtin_ctzll(braces);
			depth += 2 * (unsigned)(marks.openings >> place & 1) - 1;
			if (!depth)
				return at + place < limit ? at + place + 1 : NULL;
		}
		if (odd)
			return NULL;
		was_inside = 0 - (inside >> 63);
		was_delimiter = marks.delimiters >> 63;
		was_closing_quote = closing_quotes >> 63;
	}
	return NULL;
}

typedef unsigned char bytes16 __attribute__((vector_size(16)));
typedef uint64_t words16 __attribute__((vector_size(16)));

/* The product gathers the top bit of each byte in the top byte. */
static inline uint64_t bits_of(words16 matches)
{
	const uint64_t tops = 0x8080808080808080U, gather = 0x0002040810204081U;

	return (matches[0] & tops) * gather >> 56 | (matches[1] & tops) * gather >> 56 << 8;
}

static inline struct marks mark_portably(const char *block)
{
	struct marks marks = { 0 };
	bytes16 bytes;

	for (unsigned at = 0; at < BLOCK_BYTES; at += sizeof bytes) {
		memcpy(&bytes, block + at, sizeof bytes);
		bytes16 folded = bytes | 0x20; /* square brackets become curly */
		marks.quotes |= bits_of((words16)(bytes == '"')) << at;
		marks.backslashes |= bits_of((words16)(bytes == '\\')) << at;
		marks.openings |= bits_of((words16)(bytes == '{')) << at;
		marks.closings |= bits_of((words16)(bytes == '}')) << at;
		marks.delimiters |=
			bits_of((words16)((bytes <= ' ') | (bytes == ',') | (bytes == ':') |
					  (folded == '{') | (folded == '}')))
			<< at;
	}
	return marks;
}

const char *rs_json_plain_end_portably(const char *at, const char *limit)
{
	return find_end(at, limit, mark_portably);
}

#ifdef __x86_64__
#define WITH_AVX2 __attribute__((target("avx2,bmi")))

typedef unsigned char bytes32 __attribute__((vector_size(32)));

WITH_AVX2 static inline uint64_t bits_of_both(__m256i low, __m256i high)
{
	return (uint32_t)_mm256_movemask_epi8(low) | (uint64_t)(uint32_t)_mm256_movemask_epi8(high)
							     << 32;
}

WITH_AVX2 static inline uint64_t places_of(bytes32 low, bytes32 high, unsigned char byte)
{
	return bits_of_both((__m256i)(low == byte), (__m256i)(high == byte));
}

WITH_AVX2 static inline __m256i delimiters_in(bytes32 bytes)
{
	bytes32 folded = bytes | 0x20;

	return (__m256i)((bytes <= ' ') | (bytes == ',') | (bytes == ':') | (folded == '{') |
			 (folded == '}'));
}

WITH_AVX2 static inline struct marks mark_with_avx2(const char *block)
{
	bytes32 low, high;

	memcpy(&low, block, sizeof low);
	memcpy(&high, block + sizeof low, sizeof high);
	return (struct marks){ places_of(low, high, '"'), places_of(low, high, '\\'),
			       places_of(low, high, '{'), places_of(low, high, '}'),
			       bits_of_both(delimiters_in(low), delimiters_in(high)) };
}

WITH_AVX2 static const char *find_end_with_avx2(const char *at, const char *limit)
{
	return find_end(at, limit, mark_with_avx2);
}
#endif

const char *rs_json_plain_end(const char *at, const char *limit)
{
#ifdef __x86_64__
	if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi"))
		return find_end_with_avx2(at, limit);
#endif
	return rs_json_plain_end_portably(at, limit);
}

bool rs_json_plain_begin(struct rs_json_reader *json, struct rs_json_plain *object)
{
	struct rs_stream *stream = json->stream;
	bool is_full = rs_stream_has(stream, LONGEST_OBJECT);

	if (*stream->at != '{')
		return false;
	const char *end =
		rs_json_plain_end(stream->at, is_full ? stream->at + LONGEST_OBJECT : stream->end);
	if (!end)
		return false;
	*object = (struct rs_json_plain){ stream->at + 1, end, false };
	/* A brace between two bare quotes may have passed for the end. */
	return *rs_json_skip_blanks(end + (*end == ',')) == '{';
}

void rs_json_plain_skip(struct rs_json_plain *object)
{
	unsigned depth = 0;

	do {
		char folded = (char)(*object->at | 0x20);
		object->is_odd |= object->at >= object->end;
		if (object->is_odd)
			return;
		if (*object->at == '"') {
			rs_json_plain_string(object);
			continue;
		}
		depth += (unsigned)(folded == '{') - (unsigned)(folded == '}');
		object->at++;
	} while (depth);
	object->at = rs_json_skip_blanks(object->at);
}
