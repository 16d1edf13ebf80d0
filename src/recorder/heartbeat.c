/* The sign of life. It has its own thread so that a stalled disk does not look like a death. */
#include <stdlib.h>
#include <string.h>

#include "recorder/clock.h"
#include "recorder/session.h"
#include "recorder/table.h"
#include "recorder/thread.h"
#include "recorder/warn.h"

#define STALL_BEATS 50

void rs_warn_of_stall(const struct rs_session *session)
{
	rs_warn(RS_TROUBLE_STORAGE,
		"%s is stalled; the job runs on, and its latest records are kept on this node "
		"until "
		"the folder answers; check the file system or choose another folder",
		session->output_folder.text);
}

void rs_warn_of_write_failure(const struct rs_session *session)
{
	int err = RS_LOAD(session->write_err);

	if (err)
		rs_warn(RS_TROUBLE_STORAGE,
			"cannot write to %s (%s); the job runs on, and its oldest records are "
			"dropped; make room there or choose another folder",
			session->output_folder.text, strerror(-err));
}

void rs_heartbeat_beat(struct rs_ring_header *ring)
{
	uint64_t count = RS_LOAD(ring->beat_count);
	const struct rs_beat *last = &ring->beats[count & 1];
	struct rs_beat now = rs_clock_beat();

	if (count && llabs(now.realtime_ns - now.monotonic_ns -
			   (last->realtime_ns - last->monotonic_ns)) > RS_MS)
		RS_BUMP(ring->status.clock_steps, 1);
	rs_slot_fill(&ring->beats[(count + 1) & 1], &now, sizeof now);
	RS_RELEASE(ring->beat_count, count + 1); /* pairs with rs_ring_status() */
}

void *rs_heartbeat_run(void *argument)
{
	struct rs_session *session = argument;

	while (!rs_wait_while(&session->phase, RS_PHASE_RECORDING, RS_BEAT_NS)) {
		rs_heartbeat_beat(session->ring.header);
		rs_warn_of_write_failure(session);
		uint32_t busy = RS_LOAD(session->busy_beats);
		if (busy &&
		    __atomic_compare_exchange_n(&session->busy_beats, &busy, busy + 1, false,
						__ATOMIC_RELAXED, __ATOMIC_RELAXED) &&
		    busy == STALL_BEATS)
			rs_warn_of_stall(session);
	}
	return NULL;
}
