/* The only thread that waits for the output folder, or for the process that writes to it. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "format/state.h"
#include "recorder/clock.h"
#include "recorder/session.h"
#include "recorder/table.h"
#include "recorder/thread.h"
#include "store/ring_file.h"

#define USUAL_PAUSE_NS (100 * RS_MS)
#define SHORTEST_PAUSE_NS RS_MS
#define STATE_PERIOD_NS (500 * RS_MS)
#define RETRY_PAUSE_NS (250 * RS_MS)
/* A block has an overhead, so it waits for this many entries. States hold them meanwhile. */
#define WORTH_A_BLOCK 64
#define LONGEST_BLOCK_WAIT_NS (10000 * RS_MS)

static void prepare(struct rs_session *session)
{
	uint32_t expected = RS_PREPARING;
	int folder_err = rs_output_prepare(&session->output, session->ring_folder.text);
	int ring_err = folder_err;

	session->has_folder = !folder_err;
	if (!folder_err && RS_ACQUIRE(session->preparation) == RS_PREPARING)
		ring_err = rs_ring_create_in_folder(&session->offered_ring, session->folder.text,
						    session->memory_bytes);
	session->folder_err = folder_err;
	session->ring_err = ring_err;
	if (__atomic_compare_exchange_n(&session->preparation, &expected, RS_PREPARED, false,
					__ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
		rs_set_and_wake(&session->preparation, RS_PREPARED);
	else if (session->offered_ring.header)
		rs_ring_discard(&session->offered_ring);
}

static int write_state(struct rs_session *session)
{
	const struct rs_ring_header *ring = session->ring.header;
	struct rs_ring_view view = { .header = ring, .catalog = ring->catalog };

	memcpy(view.tables, ring->tables, sizeof view.tables);
	rs_drain_watch(&session->drain);
	struct rs_status status = rs_ring_status(ring);
	status.beat = rs_clock_read();
	status.generation = session->output.generation;
	int err = rs_state_capture(&view, &status, session->drain.watched, &session->state);
	return err ? err : rs_output_state(&session->output, &session->state);
}

/* Adapts the writer's pause, so that it wakes to a table about an eighth full. */
static int64_t next_pause(int64_t pause_ns, uint64_t begun)
{
	uint64_t aim = (rs_tables[RS_OPS].mask + 1) / 8;

	pause_ns = begun > aim / 2 ? pause_ns * (int64_t)aim / (int64_t)begun : pause_ns * 2;
	if (pause_ns < SHORTEST_PAUSE_NS)
		return SHORTEST_PAUSE_NS;
	return pause_ns < USUAL_PAUSE_NS ? pause_ns : USUAL_PAUSE_NS;
}

static int provide_folder(struct rs_session *session)
{
	int err = session->has_folder
			  ? 0
			  : rs_output_prepare(&session->output, session->ring_folder.text);

	session->has_folder = !err;
	return err;
}

static void write_until_exit(struct rs_session *session)
{
	int64_t pause_ns = SHORTEST_PAUSE_NS, since_state_ns = STATE_PERIOD_NS, since_block_ns = 0;
	uint32_t summons = 0;

	do {
		int64_t began_ns = rs_system_ns(CLOCK_MONOTONIC);
		RS_STORE(session->busy_beats, 1);
		int folder_err = provide_folder(session);
		uint64_t begun = rs_drain_watch(&session->drain);
		int catalog_err = rs_output_catalog(&session->output), err = 0;
		bool writes_state = since_state_ns >= STATE_PERIOD_NS;
		if (begun >= WORTH_A_BLOCK || since_block_ns >= LONGEST_BLOCK_WAIT_NS) {
			err = rs_drain_pass(&session->drain, &session->output, false);
			since_block_ns = 0;
		}
		if (writes_state) {
			int state_err = write_state(session);
			err = err ? err : state_err;
			since_state_ns = 0;
		}
		RS_STORE(session->busy_beats, 0);
		err = folder_err ? folder_err : err ? err : catalog_err;
		if (err)
			RS_STORE(session->write_err, err);
		pause_ns = next_pause(pause_ns, begun);
		rs_wait_while(&session->summons, summons, err ? RETRY_PAUSE_NS : pause_ns);
		summons = RS_ACQUIRE(session->summons);
		int64_t round_ns = rs_system_ns(CLOCK_MONOTONIC) - began_ns;
		since_state_ns += round_ns;
		since_block_ns += round_ns;
	} while (RS_ACQUIRE(session->phase) == RS_PHASE_RECORDING);
}

/* The ring goes only once the folder has all of it. */
static void finish(struct rs_session *session)
{
	rs_drain_watch(&session->drain);
	int catalog_err = rs_output_catalog(&session->output);
	int drain_err = rs_drain_pass(&session->drain, &session->output, true);
	int err = write_state(session);

	if (!err) {
		rs_output_remove_older_state(&session->output);
		unlink(session->ring.path.text);
	}
	err = err ? err : drain_err ? drain_err : catalog_err;
	if (err && session->has_folder)
		RS_STORE(session->write_err, err);
}

void *rs_writer_run(void *argument)
{
	struct rs_session *session = argument;

	rs_output_init(&session->output, session->folder.text, session->disk_bytes);
	if (session->is_local)
		prepare(session);
	else if (session->output.disk.program.loader)
		rs_thread_keep_own_descriptors();
	while (!rs_wait_while(&session->phase, RS_PHASE_STARTING, USUAL_PAUSE_NS))
		;
	if (RS_ACQUIRE(session->phase) != RS_PHASE_OVER && !rs_drain_init(&session->drain)) {
		write_until_exit(session);
		finish(session);
	}
	rs_disk_fini(&session->output.disk);
	rs_set_and_wake(&session->phase, RS_PHASE_OVER);
	return NULL;
}
