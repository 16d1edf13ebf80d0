/* chaos.h - what the two halves of ringside-chaos share: the application and NCCL's own threads. */
#ifndef RS_TESTS_CHAOS_H
#define RS_TESTS_CHAOS_H

#include <stdlib.h>

#include "fake_nccl.h"

/* Each includes those before it. */
enum chaos_level {
	/*
	 * Late, out of order, ends doubled, handles stale or foreign: the truth can still be told.
	 */
	CHAOS_UNTIDY,
	/* Also starts doubled, events missing, times wrong, and communicators aborted. */
	CHAOS_BROKEN,
	/* Also the handles and contexts of other threads, and near misses of them. */
	CHAOS_FORGED,
};

enum {
	CHAOS_MOST_CHANNELS = 6
};

/* A launched task, on its way to the proxy and to the thread that polls the GPU. */
struct chaos_task {
	void *handle;
	int channels;
	bool has_transfers;
	void *transfers[CHAOS_MOST_CHANNELS];
};

/* One thread's. */
struct chaos_actor {
	enum chaos_level level;
	const struct fake_comm *comm;
	bool polls_gpu; /* else it carries transfers */
	unsigned short seed[3];
	void *old_handles[64];
};

static inline unsigned chaos_below(struct chaos_actor *actor, unsigned limit)
{
	return (unsigned)nrand48(actor->seed) % limit;
}

static inline bool chaos_breaks(struct chaos_actor *actor, unsigned one_in)
{
	return actor->level >= CHAOS_BROKEN && !chaos_below(actor, one_in);
}

void chaos_begin_transfers(struct chaos_actor *actor, struct chaos_task *task);
void chaos_end_transfers(struct chaos_actor *actor, const struct chaos_task *task);
void chaos_run_kernel(struct chaos_actor *actor, const struct chaos_task *task);

#endif
