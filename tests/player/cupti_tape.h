/* cupti_tape.h - CUPTI's buffers as a file: chunks, each followed by its bytes. */
#ifndef RS_TESTS_CUPTI_TAPE_H
#define RS_TESTS_CUPTI_TAPE_H

#include <stdint.h>

enum cupti_chunk_type {
	CUPTI_NAME = 1,  /* a string; the key is the address that records give for it */
	CUPTI_DELIVERED, /* a buffer, byte for byte; the key is the monotonic clock */
	CUPTI_KEPT,      /* likewise, one that a flush left with CUPTI */
};

struct cupti_chunk {
	uint32_t type, length;
	uint64_t key;
};

#endif
