/* session.h - one recording: what the job's thread, the writer and the heartbeat share. */
#ifndef RS_RECORDER_SESSION_H
#define RS_RECORDER_SESSION_H

#include "recorder/drain.h"
#include "recorder/ring.h"
#include "recorder/thread.h"

#define RS_BEAT_NS (100 * RS_MS)

/* Even a local disk may be slow, so the writer prepares it and the job waits only for a while. */
enum rs_preparation {
	RS_PREPARING,
	RS_PREPARED,
	RS_PREPARATION_ABANDONED,
};

enum rs_phase {
	RS_PHASE_STARTING,
	RS_PHASE_RECORDING,
	RS_PHASE_FINISHING,
	RS_PHASE_OVER,
};

struct rs_session {
	pid_t pid;
	struct rs_path output_folder, folder;
	struct rs_path ring_folder; /* that the user chose, or empty */
	bool is_local, has_folder;
	uint64_t memory_bytes, disk_bytes;
	char watchers[256];

	uint32_t preparation, phase;
	int folder_err, ring_err, write_err;
	struct rs_ring_mapping offered_ring, ring;
	uint32_t summons;    /* rises to end the writer's pause */
	uint32_t busy_beats; /* heartbeats since the writer began its round; 0 while it sleeps */

	struct rs_output output;
	struct rs_drain drain;
	struct rs_buffer state;
};

/* The threads' bodies. Each takes the session. */
void *rs_writer_run(void *argument);
void *rs_heartbeat_run(void *argument);
void rs_heartbeat_beat(struct rs_ring_header *ring);

void rs_warn_of_stall(const struct rs_session *session);
/* If there has been one. Not from the writer, which may have no standard error. */
void rs_warn_of_write_failure(const struct rs_session *session);

#endif
