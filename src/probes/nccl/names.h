/* names.h - NCCL's names for functions, types, algorithms and protocols, as our numbers. */
#ifndef RS_NCCL_NAMES_H
#define RS_NCCL_NAMES_H

#include "format/layout.h"
#include "probes/nccl/abi.h"

enum rs_word_class {
	RS_WORD_FUNC,      /* gives an rs_kind */
	RS_WORD_DTYPE,     /* an rs_dtype */
	RS_WORD_ALGORITHM, /* a name */
	RS_WORD_PROTOCOL,  /* a name */
	RS_WORD_CLASS_COUNT
};

/* The strings are literals in NCCL, so they are known again by address: address << 16 | value. */
extern uint64_t rs_word_cache[RS_WORD_CLASS_COUNT][64];

uint16_t rs_word_learn(enum rs_word_class word_class, const char *text, uint64_t *cached);
/* Between the strings and the numbers of interface v1. */
const char *rs_word_of_number(enum rs_word_class word_class, uint64_t number);
uint8_t rs_number_of_word(enum rs_word_class word_class, const char *text);

static inline const char *rs_word_text(uint64_t field)
{
	return (const char *)(uintptr_t)
		field; // NOLINT(performance-no-int-to-ptr): it was a pointer
}

RS_INLINE uint16_t rs_nccl_word(const void *event, int version, enum rs_nccl_field field,
				enum rs_word_class word_class)
{
	uint64_t address = rs_nccl_get(event, version, field);

	if (version == 1)
		address = (uintptr_t)rs_word_of_number(word_class, address);
	uint64_t *cached = &rs_word_cache[word_class][address * 0x9e3779b97f4a7c15U >> 58];
	uint64_t known = RS_LOAD(*cached);
	if (__builtin_expect(known >> 16 == address, 1))
		return (uint16_t)known;
	return rs_word_learn(word_class, rs_word_text(address), cached);
}

#endif
