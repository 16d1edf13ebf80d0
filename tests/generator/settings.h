/* settings.h - the job to simulate, as the command line describes it. */
#ifndef GENERATOR_SETTINGS_H
#define GENERATOR_SETTINGS_H

#include <stdint.h>

enum style {
	STYLE_NCCL,
	STYLE_GLOO,
	STYLE_PLUGIN, /* NCCL seen only by the plugin: no names, members, sites or steps */
};

enum streams {
	STREAMS_SHARED,    /* collectives run on the compute stream, as in new PyTorch */
	STREAMS_PER_GROUP, /* each group has its own, tied by events that nothing records */
	STREAMS_UNKNOWN,
};

enum fault {
	FAULT_NONE,
	FAULT_INTERRUPTED,
	FAULT_ABSENT,
	FAULT_DIED_INSIDE,
	FAULT_DIED_BETWEEN,
	FAULT_OP_MISMATCH,
	FAULT_SIZE_MISMATCH,
	FAULT_SIZE_MISMATCH_LATE, /* it completes, and the group's next collective hangs */
	FAULT_DEADLOCK,
	FAULT_LINK,
	FAULT_GPU,        /* a kernel is launched and never starts */
	FAULT_JOINING,    /* the culprit never joins the job */
	FAULT_FIRST_CALL, /* the others wait in their first call, which makes the communicator */
};

enum aftermath {
	AFTERMATH_KILLED,   /* the job hangs, and then all of it is killed */
	AFTERMATH_TIMEOUT,  /* the longest waiter aborts, and the launcher ends the rest */
	AFTERMATH_LAUNCHER, /* the launcher sees a death and ends the rest at once */
	AFTERMATH_ERRORS,   /* whoever waits for a dead rank gets an error and exits */
};

/* What is known of a process that is ended by a signal. */
enum witness {
	WITNESS_STATUS,
	WITNESS_TIME,
	WITNESS_NONE,
};

enum unrecorded {
	UNRECORDED_NONE,
	UNRECORDED_BYSTANDER,
	UNRECORDED_CULPRIT,
};

enum straggler {
	STRAGGLER_NONE,
	STRAGGLER_LOADER,
	STRAGGLER_GC,
	STRAGGLER_HOST,
	STRAGGLER_GPU,
	STRAGGLER_LINK,
};

enum pattern {
	PATTERN_CONSTANT,
	PATTERN_INTERMITTENT,
	PATTERN_MOVING,
	PATTERN_PAIR,      /* two ranks at once */
	PATTERN_NODE,      /* every rank of a host */
	PATTERN_STAGE,     /* every rank of a pipeline stage */
	PATTERN_ALL,       /* every rank */
	PATTERN_LATER,     /* every rank, in the second half of the run */
	PATTERN_SOMETIMES, /* every rank, in each fifth step */
	PATTERN_UNEVEN,    /* another replica in each step */
};

/* All have one type, so that one table parses them. The usage text explains each. */
struct settings {
	const char *folder;
	int64_t seed, tensor, pipeline, data, per_host;
	int64_t steps, layers, microbatches, buckets, sync_every;
	int64_t style, streams, overlap, chained, all_to_all, net, flush;
	int64_t fault, culprits, aftermath, witness, hang_ms;
	int64_t wrap, restarted, attempt, unrecorded;
	int64_t offset_ms, drift_ppm, clock_step_ms;
	int64_t straggler, pattern, delay_us, slowdown_pct;
};

/* Prints the usage and exits with status 2 when the arguments make no sense. */
struct settings settings_parse(int count, char **arguments);
_Noreturn void give_up(const char *subject, const char *cause);

#endif
