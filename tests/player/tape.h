/* tape.h - one rank's recorded callbacks; tests/data/nccl/README.md gives the text format. */
#ifndef RS_TESTS_TAPE_H
#define RS_TESTS_TAPE_H

#include <stddef.h>

#include "fake_nccl.h"

enum tape_verb {
	TAPE_INIT,
	TAPE_START,
	TAPE_STATE,
	TAPE_STOP,
	TAPE_FINALIZE
};

enum {
	TAPE_MAX_THREADS = 64
};

struct tape_line {
	int64_t at_ns;
	int thread; /* from 0, in order of appearance */
	enum tape_verb verb;
	size_t id, context, parent, group; /* handles as recorded; 0 for none */
	int state;
	uint64_t argument;
	struct fake_event event;
	struct fake_comm comm;
};

struct tape {
	const char *host, *rank, *world_size;
	struct tape_line *lines;
	size_t count;
	int threads;
	bool finalizes;
};

/* Exits with a message on failure. The tape lasts as long as the process. */
void tape_read(const char *path, struct tape *tape);

#endif
