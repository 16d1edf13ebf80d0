/* records.h - CUPTI's records as spans. For one thread, the collector's. */
#ifndef RS_CUPTI_RECORDS_H
#define RS_CUPTI_RECORDS_H

#include "format/bytes.h"

struct rs_cupti_batch {
	uint8_t *bytes;
	size_t filled;
	int64_t lent_ns;     /* nothing in it was launched earlier */
	bool may_be_running; /* a record without times is unfinished, not spoilt */
};

/* Call before going through buffers, oldest first. */
void rs_cupti_begin_round(void);

/* Adds the spans of a buffer that CUPTI has given back. May wait for room in the ring. */
void rs_cupti_record(const struct rs_cupti_batch *batch);

/*
 * Shows what a buffer holds so far, while an unfinished kernel makes CUPTI keep it. Takes a copy of
 * the buffer, and changes that. The spans stay in the ring, where they outlive a kill, and their
 * refs are appended to `drafts`.
 */
void rs_cupti_draft(const struct rs_cupti_batch *copy, struct rs_buffer *drafts);
void rs_cupti_withdraw(struct rs_buffer *drafts);

/* Any thread. */
size_t rs_cupti_count(uint8_t *bytes, size_t filled);

#endif
