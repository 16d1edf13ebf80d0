/* phase.h - whether the witnesses' thread polls, sleeps or has stopped. */
#ifndef RS_WITNESS_PHASE_H
#define RS_WITNESS_PHASE_H

#include <stdbool.h>
#include <stdint.h>

enum {
	RS_POLLER_UNSTARTED,
	RS_POLLER_POLLING,
	RS_POLLER_ASLEEP,
	RS_POLLER_STOPPING,
	RS_POLLER_STOPPED,
};

extern uint32_t rs_poller_phase;

static inline bool rs_change_word(uint32_t *word, uint32_t from, uint32_t to)
{
	return __atomic_compare_exchange_n(word, &from, to, false, __ATOMIC_SEQ_CST,
					   __ATOMIC_SEQ_CST);
}

#endif
