/* drain.h - moves finished entries from the ring's tables to the log. The writer's alone. */
#ifndef RS_RECORDER_DRAIN_H
#define RS_RECORDER_DRAIN_H

#include "recorder/output.h"

struct rs_drain {
	uint64_t *watched[RS_TABLE_COUNT]; /* a bit for each slot that may be in use */
	uint64_t drained_heads[RS_TABLE_COUNT];
	size_t held[RS_TABLE_COUNT]; /* entries left in place by the last pass */
	struct rs_buffer block;
	struct rs_buffer taken; /* the tags of the entries in the block */
};

/* Returns 0 or -ENOMEM. The tables must be attached. */
int rs_drain_init(struct rs_drain *drain);
/* Brings `watched` up to date. Returns the most entries begun in a table since the last pass. */
uint64_t rs_drain_watch(struct rs_drain *drain);
/* Logs what has finished; the last pass also takes what lingers. Returns 0 or -errno. */
int rs_drain_pass(struct rs_drain *drain, struct rs_output *output, bool is_last);

#endif
