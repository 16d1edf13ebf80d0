/*
 * call.h - the framework's call that a thread is in, so that a probe of the library below can add
 * to that operation rather than make a second.
 */
#ifndef RS_RECORDER_CALL_H
#define RS_RECORDER_CALL_H

#include "recorder/entries.h"
#include "ringside/ringside.h"

enum {
	RS_MOST_UNJOINED = 1024
};

struct rs_open_call {
	rs_ref op; /* 0 outside any call */
	struct rs_live_group *group;
	uint16_t site;
	bool joined; /* the probe below has taken over the numbering, the state and the times */
	/* Calls that returned with nothing launched: a batch that launches as a whole, later. */
	unsigned unjoined_count;
	struct rs_unjoined {
		rs_ref op;
		struct rs_live_group *group;
	} unjoined[RS_MOST_UNJOINED];
};

extern _Thread_local struct rs_open_call rs_open_call;
/* Spares jobs that have no framework probe the look at thread-local storage. */
extern bool rs_calls_are_recorded;

/* What the library below is asked to do, outside any call of the framework's. */
struct rs_library_call {
	const struct rs_live_group *served; /* the group that its communicator carries, or NULL */
	uint64_t bytes;
	int32_t size, peer; /* in that communicator; a size of 0 is unknown */
	uint8_t kind;
};

/* The oldest of this thread's calls that returned with nothing launched and asked for that. */
struct rs_unjoined rs_call_take_unjoined(const struct rs_library_call *wanted);

void rs_call_enter(rs_ref op, struct rs_live_group *group, uint16_t site);
/* Numbers the operation if no probe below has joined it, and lets go of it. */
void rs_call_leave(rs_ref ref, enum ringside_outcome outcome);

#endif
