#include "probes/witness/phase.h"

#include "probes/witness/queue.h"
#include "recorder/thread.h"

uint32_t rs_poller_phase;

void rs_poller_wake(void)
{
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	if (RS_LOAD(rs_poller_phase) == RS_POLLER_ASLEEP &&
	    rs_change_word(&rs_poller_phase, RS_POLLER_ASLEEP, RS_POLLER_POLLING))
		rs_wake(&rs_poller_phase);
}
