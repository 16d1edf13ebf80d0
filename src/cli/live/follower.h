/*
 * follower.h - reads a job again and again, in a thread, so that a slow or hung folder holds up
 * neither keys nor signals.
 */
#ifndef RS_CLI_LIVE_FOLLOWER_H
#define RS_CLI_LIVE_FOLLOWER_H

#include "analysis/live.h"
#include "analysis/live_totals.h"
#include "cli/cli.h"

struct rs_sight {
	int err; /* -ENODATA or -ENOENT before the job has begun */
	struct rs_error error;
	struct rs_model *model; /* NULL with an error */
	struct rs_live live;
};

struct rs_follower {
	const char *const *paths;
	size_t path_count;
	struct rs_sight sight;        /* the latest; zeroed before the first */
	struct rs_live_totals totals; /* may be read only until the next wait */
	int64_t period_ms, began_ms, due_ms;
	bool is_reading;
	/* The rest is private. */
	struct rs_tails *tails;
	struct rs_sight next;
	pthread_t thread;
	int done, signals;
};

enum rs_follower_event {
	RS_FOLLOWER_SIGHT = -1, /* a new one */
	RS_FOLLOWER_INPUT = -2,
	RS_FOLLOWER_TICK = -3, /* a reading is taking long; once a second */
};

/* `every` is the text of --every, or NULL for a second. Says why and returns false if it is bad. */
bool rs_follower_init(struct rs_follower *follower, const struct rs_arguments *arguments,
		      const char *every);
/* With a reading under way, it leaves that to the end of the process. */
void rs_follower_fini(struct rs_follower *follower);
/* Takes one sight, in this thread. */
void rs_follower_look(struct rs_follower *follower);

/*
 * Prepares for waiting, and blocks the signals, which end in 0, unless they are ignored. Says what
 * is wrong and returns false if it cannot.
 */
bool rs_follower_start(struct rs_follower *follower, const int *signals);
/* Returns the number of a signal, or an event. `input` may be -1. */
int rs_follower_wait(struct rs_follower *follower, int input);

/* Why a sight has no model, in words. The caller frees it. */
char *rs_follower_explain(const struct rs_follower *follower);

#endif
