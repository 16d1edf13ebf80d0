#include "recorder/recorder.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "recorder/clock.h"
#include "recorder/identity.h"
#include "recorder/journal.h"
#include "recorder/names.h"
#include "recorder/session.h"
#include "recorder/settings.h"
#include "recorder/table.h"
#include "recorder/thread.h"
#include "recorder/warn.h"
#include "store/finalize.h"
#include "store/mounts.h"

#define MIB ((uint64_t)1 << 20)
/* The longest that the job waits for its writer: at exit, and for a local disk at the start. */
#define PATIENCE_NS (2000 * RS_MS)
#define ROOM_PATIENCE_NS (100 * RS_MS)
#define SHORTEST_CALIBRATION_NS RS_MS

void (*rs_recorder_started)(void);

static pthread_mutex_t start_lock = PTHREAD_MUTEX_INITIALIZER;
static struct rs_session *current; /* never freed: threads of the job may use it until the end */
static bool has_tried;

static struct rs_session *create_session(const char *output_folder)
{
	struct rs_session *session = calloc(1, sizeof *session);
	const char *watchers = rs_setting(RS_WATCHER_VARIABLE);
	const char *ring_folder = rs_setting("RINGSIDE_RING_DIR");
	char here[PATH_MAX];

	if (!session)
		return NULL;
	session->pid = getpid();
	/* The job may change its working folder later. */
	if (*output_folder != '/' && getcwd(here, sizeof here))
		session->output_folder = rs_path_of("%s/%s", here, output_folder);
	else
		session->output_folder = rs_path_of("%s", output_folder);
	session->folder = rs_path_of("%s/%s", session->output_folder.text, rs_identity_name().text);
	session->memory_bytes = rs_setting_memory_bytes();
	session->disk_bytes =
		rs_setting_bytes("RINGSIDE_DISK", 256 * MIB, MIB / 16, 256 * MIB << 10);
	snprintf(session->watchers, sizeof session->watchers, "%s", watchers ? watchers : "");
	if (ring_folder && rs_is_local(ring_folder) && realpath(ring_folder, here))
		session->ring_folder = rs_path_of("%s", here);
	session->is_local = rs_is_local(session->output_folder.text);
	rs_disk_init(&session->output.disk, session->is_local);
	return session;
}

static bool folder_answers(struct rs_session *session)
{
	uint32_t expected = RS_PREPARING;

	rs_wait_while(&session->preparation, RS_PREPARING, PATIENCE_NS);
	return !__atomic_compare_exchange_n(&session->preparation, &expected,
					    RS_PREPARATION_ABANDONED, false, __ATOMIC_ACQ_REL,
					    __ATOMIC_ACQUIRE);
}

static int obtain_ring(struct rs_session *session)
{
	if (!session->is_local)
		return rs_ring_create_on_node(&session->ring, session->folder.text,
					      session->memory_bytes);
	if (!folder_answers(session)) {
		rs_warn_of_stall(session);
	} else if (session->folder_err) {
		return session->folder_err;
	} else if (!session->ring_err) {
		session->ring = session->offered_ring;
		return 0;
	} else if (session->ring_err != -EREMOTE && session->ring_err != -EFBIG) {
		rs_warn(RS_TROUBLE_STORAGE,
			"%s cannot take the ring (%s); the job runs on, and its latest records are "
			"kept "
			"on this node; make room there or choose another folder",
			session->output_folder.text, strerror(-session->ring_err));
	}
	return rs_ring_create_on_node(&session->ring, session->folder.text, session->memory_bytes);
}

static void announce_to(const struct rs_session *session, const char *watcher, size_t length)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int fd = length < sizeof address.sun_path ? socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)
						  : -1;

	if (fd < 0)
		return;
	/* The watcher's queue is short, and many ranks start together. */
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){ .tv_usec = 200000 },
		   sizeof(struct timeval));
	memcpy(address.sun_path + 1, watcher, length);
	sendto(fd, session->folder.text, strlen(session->folder.text), MSG_NOSIGNAL,
	       (struct sockaddr *)&address,
	       (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length));
	close(fd);
}

static void announce(const struct rs_session *session)
{
	size_t length;

	for (const char *name = session->watchers; *name; name += length + (name[length] == ':')) {
		length = strcspn(name, ":");
		announce_to(session, name, length);
	}
}

static void begin_recording(struct rs_session *session)
{
	if (rs_system_ns(CLOCK_MONOTONIC) - rs_clock.origin.monotonic_ns < SHORTEST_CALIBRATION_NS)
		rs_sleep(SHORTEST_CALIBRATION_NS);
	rs_heartbeat_beat(session->ring.header);
	rs_identity_record();
	if (*session->watchers)
		rs_journal_fact("watcher", "%s", session->watchers);
	rs_journal_attach(session->ring.header, session->disk_bytes / 4);
	RS_RELEASE(current, session);
	rs_tables_attach(session->ring.header);
	rs_set_and_wake(&session->phase, RS_PHASE_RECORDING);
	rs_thread_start("ringside-beat", rs_heartbeat_run, session);
	announce(session);
}

static struct rs_session *own_session(void)
{
	struct rs_session *session = RS_ACQUIRE(current);

	return session && session->pid == getpid() ? session : NULL;
}

static void note_exit(int status, void *unused)
{
	struct rs_session *session = own_session();

	(void)unused;
	if (!session)
		return;
	struct rs_status *ring_status = &session->ring.header->status;
	RS_STORE(ring_status->status, status & 0xff);
	RS_STORE(ring_status->ended_realtime_ns, rs_system_ns(CLOCK_REALTIME));
	RS_RELEASE(ring_status->ending, RS_ENDING_EXITED);
}

static void summon_writer(struct rs_session *session)
{
	__atomic_fetch_add(&session->summons, 1, __ATOMIC_RELEASE);
	rs_wake(&session->summons);
}

void rs_recorder_await_span_room(void)
{
	static uint64_t stalled_at;
	const struct rs_table *table = &rs_tables[RS_SPANS];
	uint64_t scanned = RS_LOAD(table->scanned);

	if (!rs_recording() || RS_LOAD(table->head) - scanned <= table->mask / 4 ||
	    scanned == RS_LOAD(stalled_at))
		return;
	int64_t until_ns = rs_system_ns(CLOCK_MONOTONIC) + ROOM_PATIENCE_NS;
	summon_writer(current);
	while (RS_LOAD(table->scanned) == scanned && rs_system_ns(CLOCK_MONOTONIC) < until_ns)
		rs_sleep(RS_MS / 20);
	RS_STORE(stalled_at, scanned);
}

/* Runs after the job's exit handlers, which may still communicate. It only tidies up. */
__attribute__((destructor)) static void finish(void)
{
	struct rs_session *session = own_session();
	uint32_t expected = RS_PHASE_RECORDING;

	if (!session || !__atomic_compare_exchange_n(&session->phase, &expected, RS_PHASE_FINISHING,
						     false, __ATOMIC_ACQ_REL, __ATOMIC_RELAXED))
		return;
	rs_wake(&session->phase);
	summon_writer(session);
	int64_t busy_ns = (int64_t)RS_LOAD(session->busy_beats) * RS_BEAT_NS;
	if (!rs_wait_while(&session->phase, RS_PHASE_FINISHING, PATIENCE_NS - busy_ns))
		rs_warn_of_stall(session);
	rs_warn_of_write_failure(session);
}

static void before_fork(void)
{
	pthread_mutex_lock(&start_lock);
	pthread_mutex_lock(&rs_catalog_lock);
}

static void after_fork(void)
{
	pthread_mutex_unlock(&rs_catalog_lock);
	pthread_mutex_unlock(&start_lock);
}

/* The child has neither the ring's mapping nor our threads. */
static void in_forked_child(void)
{
	static struct rs_session *inherited; /* stays reachable, for leak checkers */

	inherited = current ? current : inherited;
	current = NULL;
	has_tried = false;
	rs_recorder_count_fork();
	rs_step_marks.ended = 0;
	rs_step_marks.are_own = false;
	rs_tables_detach();
	rs_journal_reset_locked();
	after_fork();
}

__attribute__((constructor)) static void watch_forks(void)
{
	pthread_atfork(before_fork, after_fork, in_forked_child);
}

static int start_session(const char *output_folder)
{
	static bool watches_exit;

	rs_clock_start();
	struct rs_session *session = create_session(output_folder);
	if (!session)
		return -ENOMEM;
	int err = rs_thread_start("ringside-write", rs_writer_run, session);
	if (err) {
		free(session);
		return err;
	}
	err = obtain_ring(session);
	if (err) {
		rs_set_and_wake(&session->phase, RS_PHASE_OVER);
		return err;
	}
	begin_recording(session);
	if (rs_recorder_forks()) {
		pthread_mutex_lock(&rs_catalog_lock);
		rs_names_repeat_locked();
		pthread_mutex_unlock(&rs_catalog_lock);
	}
	if (!watches_exit)
		watches_exit = !on_exit(note_exit, NULL);
	if (rs_recorder_started)
		rs_recorder_started();
	return 0;
}

bool rs_recorder_start(void)
{
	if (rs_recording() || RS_ACQUIRE(has_tried))
		return rs_recording();

	int saved_errno = errno;
	pthread_mutex_lock(&start_lock);
	const char *output_folder = rs_setting("RINGSIDE_DIR");
	if (!has_tried && output_folder) {
		int err = start_session(output_folder);
		if (err)
			rs_warn(RS_TROUBLE_STORAGE,
				"cannot record in %s (%s); the job runs on unrecorded; choose a "
				"folder "
				"that this user can write to",
				output_folder, strerror(-err));
	}
	RS_RELEASE(has_tried, true);
	pthread_mutex_unlock(&start_lock);
	errno = saved_errno;
	return rs_recording();
}

const char *rs_recorder_folder(void)
{
	return rs_recording() ? current->folder.text : NULL;
}
