/*
 * ringside.h - mark steps and ranges, and record a communication library's operations.
 *
 * Link with -lringside. Everything here is safe from any thread, leaves errno alone, and does
 * nothing unless the process runs under `ringside run` or the variables of `ringside env`.
 * Strings are copied. A handle of 0 or NULL, as returned when nothing is recorded, is harmless.
 *
 * Structures start with their own size, so that later releases can add fields: zero them, and set
 * `size` to sizeof the structure. Zero means unknown or absent for each field that does not say
 * otherwise.
 */
#ifndef RINGSIDE_H
#define RINGSIDE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define RINGSIDE_API __attribute__((visibility("default")))

/* Starts this process's recording if there is to be one, as the other calls do. 1 if it records. */
RINGSIDE_API int ringside_recording(void);
/* Overrides what the launcher's variables say. */
RINGSIDE_API void ringside_set_rank(int rank, int world_size);
/* Reports show it, and point out ranks that differ. */
RINGSIDE_API void ringside_set_version(const char *library, const char *version);

/* Ends a training step. */
RINGSIDE_API void ringside_step(void);
/* Once, after loading a checkpoint: the job's own number for the next step, from 0. */
RINGSIDE_API void ringside_set_step(uint64_t number);

enum ringside_range_kind {
	RINGSIDE_RANGE_PLAIN = 0,
	RINGSIDE_RANGE_DATA_LOADER = 2, /* waiting for input */
	RINGSIDE_RANGE_GC = 3,          /* a garbage collector's pause */
	RINGSIDE_RANGE_CONNECT = 4,     /* joining the job or making a group */
	RINGSIDE_RANGE_WAIT =
		11 /* waiting for a detached operation, or for the others to connect */
};

typedef uint64_t ringside_range;

/* A range may end on another thread. A process keeps up to 65,535 distinct names. */
RINGSIDE_API ringside_range ringside_range_begin(const char *name, enum ringside_range_kind kind);
RINGSIDE_API void ringside_range_end(ringside_range range);

/* Members must agree on the backend, the name and the ranks, and open like groups in like order. */
struct ringside_group_info {
	size_t size;
	const char *backend; /* "gloo" */
	const char *name;
	const char *description; /* "tp" */
	const int32_t *ranks;    /* the members' global ranks; NULL if they are 0, 1, 2... */
	int32_t rank_count;
	int32_t own_index; /* this process's place among them */
};

typedef struct ringside_group ringside_group;

RINGSIDE_API ringside_group *ringside_group_open(const struct ringside_group_info *info);
/* Its operations may still be ended afterwards, but none begun. */
RINGSIDE_API void ringside_group_close(ringside_group *group);

enum ringside_op_kind {
	RINGSIDE_ALL_REDUCE = 1,
	RINGSIDE_ALL_GATHER,
	RINGSIDE_REDUCE_SCATTER,
	RINGSIDE_BROADCAST,
	RINGSIDE_REDUCE,
	RINGSIDE_ALL_TO_ALL,
	RINGSIDE_GATHER,
	RINGSIDE_SCATTER,
	RINGSIDE_BARRIER,
	RINGSIDE_SEND,
	RINGSIDE_RECV
};

enum ringside_dtype {
	RINGSIDE_INT8 = 1,
	RINGSIDE_UINT8,
	RINGSIDE_INT16,
	RINGSIDE_INT32,
	RINGSIDE_UINT32,
	RINGSIDE_INT64,
	RINGSIDE_UINT64,
	RINGSIDE_FLOAT16,
	RINGSIDE_FLOAT32,
	RINGSIDE_FLOAT64,
	RINGSIDE_BFLOAT16,
	RINGSIDE_FLOAT8_E4M3,
	RINGSIDE_FLOAT8_E5M2,
	RINGSIDE_BOOL,
	RINGSIDE_COMPLEX64,
	RINGSIDE_COMPLEX128
};

enum ringside_op_flag {
	/*
	 * This thread now hands the work to NCCL, whose events are to time this operation rather
	 * than make another. Call ringside_op_issued() when NCCL has returned.
	 */
	RINGSIDE_OP_DELEGATED = 1,
	/* Its start and end are noticed some time after they happen. */
	RINGSIDE_OP_APPROXIMATE = 2
};

struct ringside_op_info {
	size_t size;
	ringside_group *group;
	uint64_t bytes;   /* of the whole: for an all-gather, what each member ends up with */
	const char *site; /* "train.py:88" */
	int32_t kind;     /* enum ringside_op_kind */
	int32_t dtype;    /* enum ringside_dtype */
	int32_t peer;     /* the index of the other end or the root; -1 to receive from anyone */
	uint32_t flags;   /* enum ringside_op_flag */
};

enum ringside_outcome {
	RINGSIDE_DONE = 0,
	RINGSIDE_FAILED = 1,
	RINGSIDE_UNSEEN = 2,  /* the caller will never learn whether it finished */
	RINGSIDE_CAPTURED = 3 /* for ringside_op_issued(): it went into a CUDA graph */
};

typedef uint64_t ringside_op;

/* The call is made. Members must begin a group's collectives in the same order, one at a time. */
RINGSIDE_API ringside_op ringside_op_begin(const struct ringside_op_info *info);
/* The work begins. Without this, it is taken to have begun with the call. */
RINGSIDE_API void ringside_op_start(ringside_op op);
/* The call has returned before the work is over. The rank now waits for it only in a WAIT range. */
RINGSIDE_API void ringside_op_detach(ringside_op op);
/* For a receive from anyone: who it was. Up to the next operation on the group. */
RINGSIDE_API void ringside_op_set_peer(ringside_op op, ringside_group *group, int32_t peer);
RINGSIDE_API void ringside_op_end(ringside_op op, enum ringside_outcome outcome);
/*
 * Takes the place of start and end for a delegated operation, on the thread that began it. With
 * RINGSIDE_FAILED, also for any other that was refused outright: it then takes no number.
 */
RINGSIDE_API void ringside_op_issued(ringside_op op, enum ringside_outcome outcome);

#ifdef __cplusplus
}
#endif

#endif
