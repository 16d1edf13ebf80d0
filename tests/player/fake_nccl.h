/*
 * fake_nccl.h - calls a profiler plugin as NCCL does, through any interface from v1 to v7.
 *
 * It shares no declaration with the plugin under test, so a wrong offset there shows here.
 * After loading, every function is safe from any thread.
 */
#ifndef RS_TESTS_FAKE_NCCL_H
#define RS_TESTS_FAKE_NCCL_H

#include <stdbool.h>
#include <stdint.h>

#define FAKE_EXPORT __attribute__((visibility("default")))

enum fake_type {
	FAKE_GROUP = 0x1,
	FAKE_COLL = 0x2,
	FAKE_P2P = 0x4,
	FAKE_PROXY_OP = 0x8,
	FAKE_PROXY_STEP = 0x10,
	FAKE_PROXY_CTRL = 0x20,
	FAKE_KERNEL = 0x40,
	FAKE_NET = 0x80,
	FAKE_GROUP_API = 0x100,
	FAKE_COLL_API = 0x200,
	FAKE_P2P_API = 0x400,
	FAKE_LAUNCH = 0x800,
	FAKE_CE_COLL = 0x1000,
	FAKE_CE_SYNC = 0x2000,
	FAKE_CE_BATCH = 0x4000,
	FAKE_KERNEL_PHASE = 0x8000
};

enum fake_state {
	FAKE_SEND_DONE = 3,
	FAKE_RECV_DONE = 7,
	FAKE_SEND_WIRE = 9,
	FAKE_IN_PROGRESS = 19,
	FAKE_PEER_WAIT = 20,
	FAKE_KERNEL_STOP = 22,
	FAKE_GROUP_OPENED = 23,
	FAKE_GROUP_CLOSING = 24,
	FAKE_CE_START = 25,
	FAKE_CE_COMPLETE = 26
};

enum {
	FAKE_NEWEST = 7,
	FAKE_MAX_CHANNELS = 64
};

/* The object that a plugin exports. The arguments of init depend on the version. */
struct fake_plugin {
	const char *name;
	void (*init)(void);
	int (*start)(void *context, void **handle, void *descriptor);
	int (*stop)(void *handle);
	int (*state)(void *handle, int state, void *arguments);
	int (*finalize)(void *context);
};

struct fake_comm {
	uint64_t id;
	const char *name;
	int nodes, size, rank;
	int64_t gpu_ahead_ns; /* how far its GPU's timer is ahead of the host's clock */
	uint64_t seq;         /* of the next collective that fake_enqueue() makes */
	void *context;
};

/* The fields of every kind of event. Strings must outlive the process's last callback. */
struct fake_event {
	enum fake_type type;
	void *parent, *group;
	const char *func, *dtype, *algo, *proto;
	uint64_t seq, count, gpu_ns, stream;
	int peer; /* or the root */
	int channels, channel, pid, steps, step, chunk, depth;
	bool sends, captured;
};

/* Both exit with a message on failure. A path of NULL means $NCCL_PROFILER_PLUGIN. */
void fake_load(const char *path, int version);
void fake_attach(const struct fake_plugin *plugin, int version);

const struct fake_plugin *fake_plugin(void);
int fake_version(void);
/* The plugin's mask, with the events that it implies and without those the version lacks. */
int fake_mask(void);

void fake_init(struct fake_comm *comm);
void fake_finalize(const struct fake_comm *comm);
/* Returns NULL, with no callback, for an event that NCCL would leave out. */
void *fake_start(const struct fake_comm *comm, const struct fake_event *event);
/* Both ignore a NULL handle. */
void fake_state(void *handle, int state, uint64_t argument);
void fake_stop(void *handle);

/* Makes the calls of one group and launches them; stores each operation's handle. */
void fake_enqueue(struct fake_comm *comm, const struct fake_event *calls, int count,
		  void **handles);
/* Runs an enqueued operation's kernel, starting now. It hangs unless `finishes`. */
void fake_run(const struct fake_comm *comm, void *handle, int channels, bool finishes);
/* A send over the network, which the proxy has taken up. fake_stop() ends it. */
void *fake_begin_transfer(const struct fake_comm *comm, void *handle, int channel);
/* One whole step of a transfer. */
void fake_step(const struct fake_comm *comm, void *transfer, int number);
/* A float32 ring all-reduce. */
struct fake_event fake_all_reduce(uint64_t count, int channels);

int64_t fake_now_ns(void);
void fake_sleep_ns(int64_t ns);
/* Lets a test act at a known point: prints a line, then waits for one. */
void fake_pause(void);
_Noreturn void fake_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
