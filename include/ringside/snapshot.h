/*
 * snapshot.h - read a recording's operations from inside a program, such as a watchdog.
 *
 * Link with -lringside. Taking a snapshot needs no help from the recorded threads and takes none of
 * the recorder's locks, so it works while they hang. It reads files and allocates: call it from a
 * thread that may wait for the output folder, and not from a signal handler. A snapshot never
 * changes, so any threads may read it. Nothing here changes errno or starts a recording.
 *
 * Set `size` in a structure to its sizeof before passing it. That much of it is filled in; fields
 * that the library does not know are zeroed. Strings are lent by the snapshot, and never NULL.
 */
#ifndef RINGSIDE_SNAPSHOT_H
#define RINGSIDE_SNAPSHOT_H

#include "ringside.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Rises when fields or values are added. Those that exist keep their place and meaning. */
#define RINGSIDE_SNAPSHOT_VERSION 1

typedef struct ringside_snapshot ringside_snapshot;

struct ringside_snapshot_info {
	size_t size;
	uint32_t version;    /* the library's RINGSIDE_SNAPSHOT_VERSION */
	uint32_t processes;  /* that were read */
	uint64_t unreadable; /* processes that were left out */
	uint64_t ops;        /* in the snapshot */
	uint64_t lost;       /* operations that the recording dropped or overwrote */
};

enum ringside_op_state {
	RINGSIDE_STATE_CALLED = 0, /* the call has launched nothing yet, as while connecting */
	RINGSIDE_STATE_QUEUED,
	RINGSIDE_STATE_RUNNING, /* this and those before it are in flight */
	RINGSIDE_STATE_DONE,
	RINGSIDE_STATE_FAILED,
	RINGSIDE_STATE_UNVERIFIED /* issued; no probe could tell whether it finished */
};

struct ringside_snapshot_op {
	size_t size;
	const char *host;
	int32_t pid;
	int32_t alive;    /* whether the process was */
	int32_t rank;     /* global, or -1 if the process was not told */
	int32_t restarts; /* the launcher's count */
	const char *backend, *group;
	int32_t group_size, group_index; /* 0 and -1 when unknown */
	uint64_t seq;   /* from 1; by group, or by peer and direction for send and receive */
	int32_t kind;   /* enum ringside_op_kind */
	int32_t dtype;  /* enum ringside_dtype */
	int32_t peer;   /* the index in the group of the other end or the root, or -1 */
	int32_t state;  /* enum ringside_op_state */
	uint64_t bytes; /* as in struct ringside_op_info; 0 when unknown */
	/* Unix time at which the process's host saw each happen; 0 if it did not. */
	int64_t enqueue_ns, start_ns, end_ns;
	const char *site; /* "train.py:88", or "" */
};

/*
 * Reads a job's folder, one process's folder or, if path is NULL, this process's recording. Of each
 * process it keeps every operation in flight and the `latest` others. Returns 0, -ENODATA if there
 * is no recording, -EPROTONOSUPPORT if it is of a newer format, or another negative errno.
 */
RINGSIDE_API int ringside_snapshot_take(const char *path, size_t latest, ringside_snapshot **out);
/* Accepts NULL. */
RINGSIDE_API void ringside_snapshot_free(ringside_snapshot *snapshot);

/* Returns 0, or -EINVAL for NULL or a size that was not set. */
RINGSIDE_API int ringside_snapshot_get_info(const ringside_snapshot *snapshot,
					    struct ringside_snapshot_info *info);
/* The same, or -ERANGE past the last. A process's operations stand together, in order of issue. */
RINGSIDE_API int ringside_snapshot_get_op(const ringside_snapshot *snapshot, size_t index,
					  struct ringside_snapshot_op *op);

#ifdef __cplusplus
}
#endif

#endif
