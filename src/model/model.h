/*
 * model.h - what every input becomes: ranks, the groups they belong to, operations and spans.
 *
 * Importers add ranks; rs_model_join() then joins them. Times are nanoseconds since the Unix
 * epoch. Every string is lent by the model's pool, so equal text is an equal pointer; NULL is
 * unknown. Strings are raw bytes from the input: whoever prints one must escape it.
 */
#ifndef RS_MODEL_MODEL_H
#define RS_MODEL_MODEL_H

#include <pthread.h>
#include <stdint.h>

#include "base/intervals.h"
#include "base/map.h"
#include "base/memory.h"
#include "format/outline.h"
#include "format/vocabulary.h"
#include "model/samples.h"
#include "model/statements.h"

#define RS_NO_BYTES UINT64_MAX
#define RS_NO_STEP UINT64_MAX
#define RS_NONE UINT32_MAX /* no index */

/* Kept to 40 bytes: jobs have tens of millions. What repeats lives in the call. */
struct rs_op {
	int64_t enqueue_ns, start_ns, end_ns; /* each may be RS_NO_TIME */
	uint64_t bytes;                       /* as nccl-tests defines the size, or RS_NO_BYTES */
	uint32_t seq;           /* from 1 within its lane; 0 when it cannot be matched */
	uint32_t call : 23;     /* index into the rank's calls */
	uint32_t is_margin : 1; /* another window counts it; this one has it to match others */
	uint32_t state : 4, source : 4;
};

/* What many operations of a rank have in common. It fills one cache line. */
struct rs_call {
	const char *site; /* "path/train.py:88" */
	const char *algorithm, *protocol;
	uint32_t membership; /* index into the rank's memberships */
	int32_t peer;        /* within the group: the other end, or the root; -1 for none */
	uint32_t stream;     /* operations with the same non-zero stream run in order */
	uint8_t kind, dtype, channels;
	bool replayed : 1;     /* by a CUDA graph */
	bool is_witnessed : 1; /* its stream was watched, so its state needs no stamp of NCCL's */
	bool had_links : 1;    /* NCCL's proxy reported transfers of it */
	bool is_detached : 1;  /* the rank waits for it only in an RS_SPAN_WAIT */
	bool is_share : 1;     /* until joining, bytes is one member's share of the size */
	/* Set by joining. */
	uint32_t group;
	uint32_t lane; /* RS_NONE for a send or receive whose peer is unknown */
	/* The lane's, repeated here to spare each operation a look-up. */
	uint32_t first_seq, seq_count;
	size_t first_instance;
};

/* A rank's own account of a group that it belongs to. */
struct rs_membership {
	uint64_t key; /* equal on all members of the group */
	const char *name, *description, *backend;
	const char *members;      /* global ranks in group order, as "0-7,16-30:2"; may be NULL */
	int32_t size, index;      /* 0 and -1 when unknown */
	int32_t device;           /* or -1 */
	bool key_is_unique;       /* no other job or attempt has the key, as with NCCL's ids */
	bool hides_replays;       /* this rank could not see the group's graph replays */
	bool miscounts_replays;   /* it saw only some of them */
	uint32_t replays_before;  /* of its collectives before the first that was kept */
	uint32_t finished_before; /* collectives known to be over, where none was kept */
	int64_t closed_ns;        /* when the rank destroyed or aborted it, or RS_NO_TIME */
	uint32_t group;           /* set by joining */
	/* Of which init_process_group in its process, and what the process was then. */
	struct rs_start {
		uint16_t number;
		int32_t rank, world_size;
		uint64_t
			key; /* in place of the one above, if that start is an attempt of its own */
	} start;
};

/* The set of device spans that a proxy thread marked, whose tracks are channels. */
#define RS_SET_OF_CHANNELS (-2)

struct rs_span {
	int64_t start_ns, end_ns; /* the end is RS_NO_TIME while it is open */
	const char *name;         /* for RS_SPAN_NET, the wait's */
	uint64_t value;           /* bytes moved; for a step, its number from 0 */
	uint32_t track;           /* thread, stream, channel or block, by kind */
	uint32_t op;              /* index of the operation it serves, or RS_NONE */
	int32_t peer; /* RS_SPAN_NET: within that operation's group; RS_SPAN_DEVICE: the set */
	uint8_t kind;
	uint8_t detail; /* RS_SPAN_NET: the rs_wait; work on a GPU: the device */
	bool is_margin;
};

/* A network transfer that was under way when the recording ended or was read. */
struct rs_link {
	uint32_t op;
	int32_t peer; /* within the operation's group */
	uint32_t steps, steps_done;
	int64_t progress_ns;
	uint8_t channel, wait;
	bool sends;
};

struct rs_step {
	int64_t start_ns, end_ns;  /* until its work had ended, however far ahead the host ran */
	struct rs_interval issued; /* on the host, between two marks */
	uint64_t number;           /* equal on the ranks of an attempt */
	uint32_t first_op, end_op; /* the operations that it issued */
	bool is_margin;
};

struct rs_fact {
	const char *key, *value;
};

/* One global rank in one attempt of the job. */
struct rs_rank {
	int32_t rank;        /* -1 until joining infers it */
	int32_t world_size;  /* 0 when unknown */
	int32_t attempt;     /* importers give the launcher's restart count; joining settles it */
	int32_t pid;         /* or 0 */
	uint64_t launch_key; /* ranks of one launch agree on it; 0 when unknown */
	const char *host;
	const char *path;       /* where it was read from */
	const char *clock;      /* ranks that agree on this share a clock; NULL: go by the host */
	int64_t clock_epoch_ns; /* in our own recordings, when the monotonic clock was 0 */

	RS_ARRAY(struct rs_op) ops; /* in the order of issue */
	RS_ARRAY(struct rs_call) calls;
	RS_ARRAY(struct rs_membership) memberships;
	RS_ARRAY(struct rs_span) spans; /* joining sorts them by start */
	RS_ARRAY(struct rs_step) steps; /* the finished ones, ascending; see steps.h */
	RS_ARRAY(struct rs_link) links;
	RS_ARRAY(struct rs_outline_run)
	outline; /* of all its steps, once the oldest were dropped */
	struct rs_samples samples;
	RS_ARRAY(struct rs_fact) settings; /* NCCL_ALGO=Ring */
	RS_ARRAY(struct rs_fact) versions; /* nccl=2.28.9 */
	RS_ARRAY(const char *) transports; /* NET/IB/GDRDMA */
	const char *network;               /* IB */
	uint8_t channels;          /* for collectives, in its widest communicator; 0 when unknown */
	bool settings_are_partial; /* only those that the library happened to read */
	struct rs_map call_numbers;

	uint64_t lost[RS_LOST_COUNT];
	uint64_t unread_ops; /* those before a tail; before a window, 1 if there are any */
	bool has_unread_spans;
	bool has_damaged_log; /* in what was read, though another window may count the loss */
	uint64_t drifted_ops; /* whose stamps turned out to be other operations' */
	int64_t began_ns;
	int64_t last_seen_ns; /* its last heartbeat, or its end; RS_NO_TIME when unknown */
	int64_t last_beat_ns; /* far earlier if it was frozen; likewise */
	int64_t beat_age_ns;  /* of a live rank on this machine, when it was read; otherwise 0 */
	uint8_t ending;
	bool end_is_exact;       /* last_seen_ns is the moment it ended */
	int32_t status;          /* exit status or signal, by ending */
	bool has_probes_reports; /* its states and times are as probes heard them, until joining */
	bool has_early_ends;     /* some operation's end is only a lower bound */
	bool hides_open_ops;     /* the input shows only operations that finished */
	bool hides_ends;         /* the input shows calls, and not whether they finished */
	bool is_dump;    /* its last calls at one moment; the importer warns of what is lost */
	bool is_logged;  /* known only from the job's output, which may end anywhere */
	bool ends_early; /* it made calls after the last that is known */
	bool steps_are_inferred;
	int64_t step_offset; /* the job's own number for our step 0, if it is known */
	bool knows_step_offset;
	bool is_hidden; /* outside the window: analyses use it, but no row or export shows it */

	double clock_offset_ns, clock_error_ns; /* NAN when unknown */
};

struct rs_group {
	const char *name; /* never NULL; distinct within an attempt and backend */
	const char *description, *backend;
	const char *label; /* for people, as in "tp [2,3]" */
	int32_t attempt;
	int32_t size;
	int32_t *members; /* global ranks in group order; -1 where no input says */
};

/*
 * The operations that one counter numbers: a group's collectives, or the messages from one of its
 * members to another. Operations of a lane with the same seq are one instance: the same
 * collective on each member, or a send and its receive.
 */
struct rs_lane {
	uint32_t group;
	int32_t sender, receiver; /* within the group; both -1 for collectives */
	uint32_t first_seq, count;
	size_t first_instance;
};

struct rs_warning {
	const char *code, *message;
};

struct rs_model {
	RS_ARRAY(struct rs_rank) ranks; /* after joining: by attempt, then rank */
	RS_ARRAY(struct rs_group) groups;
	RS_ARRAY(struct rs_lane) lanes;
	RS_ARRAY(struct rs_warning) warnings;
	struct rs_statements statements; /* of the last attempt */
	RS_ARRAY(struct rs_frame *) frames;
	struct rs_map frame_numbers;
	size_t instance_count;
	bool steps_are_settled;
	bool is_tail;   /* the job is too long for one model, so this has its latest entries */
	bool is_window; /* of such a job's plan; see import/plan.h */
	struct rs_interval own_time; /* of such a window */
	bool is_cut;                 /* to the time or the steps that the user asked for */
	struct rs_pool *strings;
	pthread_mutex_t lock;
};

struct rs_model *rs_model_create(void);
/* Accepts NULL. */
void rs_model_close(struct rs_model *model);

/* The next four are safe from any thread. */
const char *rs_model_string(struct rs_model *model, const char *text); /* NULL for NULL */
const char *rs_model_format(struct rs_model *model, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
/* code is lower-case with hyphens. A repeat of the same code and message is dropped. */
void rs_model_warn(struct rs_model *model, const char *code, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
/* Takes over what the rank owns. */
void rs_model_add_rank(struct rs_model *model, struct rs_rank *rank);

/* Infers missing ranks, settles attempts, builds groups and lanes, and aligns the clocks. Call
 * once, last. */
void rs_model_join(struct rs_model *model);

/* The ranks of one attempt, which stand together in a joined model. */
struct rs_attempt {
	int32_t number;
	int32_t world_size; /* with the ranks that have no data */
	struct rs_rank *items;
	size_t count;
};

/* Steps through the attempts, starting from a zeroed one. False after the last. */
bool rs_model_next_attempt(const struct rs_model *model, struct rs_attempt *attempt);
/* The attempt that ran last: the one that a question about the job means. */
struct rs_attempt rs_model_last_attempt(const struct rs_model *model);
/* The one that a question about speed means: the last, unless another did twice as much. */
struct rs_attempt rs_model_main_attempt(const struct rs_model *model);
/* NULL for a rank with no data. */
struct rs_rank *rs_attempt_rank(const struct rs_attempt *attempt, int32_t rank);

/* A rank of which nothing is known yet. */
void rs_rank_init(struct rs_rank *rank);
void rs_rank_fini(struct rs_rank *rank);
/* A copy that owns nothing. */
struct rs_rank rs_rank_without_arrays(const struct rs_rank *rank);
/* Returns the index of an equal call, adding it if there is none. */
uint32_t rs_rank_add_call(struct rs_rank *rank, const struct rs_call *call);
/* Nothing if it has that one. */
void rs_rank_add_transport(struct rs_rank *rank, const char *transport);
void rs_rank_sort_spans(struct rs_rank *rank);
/* From the first to the last moment of an operation or span. RS_NO_TIME twice if there is none. */
struct rs_interval rs_rank_extent(const struct rs_rank *rank);
/* Operations dropped, overwritten or left unread, whatever the cause. */
uint64_t rs_rank_lost_ops(const struct rs_rank *rank);

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name to declare
/* Visits the operations, spans or steps that count in this window. */
#define RS_EACH_OWN(item, array)                                                                   \
	RS_EACH(item, array)                                                                       \
		if (item->is_margin) {                                                             \
		} else
// NOLINTEND(bugprone-macro-parentheses)

static inline bool rs_rank_left_cleanly(const struct rs_rank *rank)
{
	return rank->ending == RS_ENDING_EXITED && !rank->status;
}

/* The signal that ended it, also where a shell has made that a status; or 0. */
static inline int rs_rank_signal(const struct rs_rank *rank)
{
	if (rank->ending == RS_ENDING_EXITED)
		return rank->status > 128 ? rank->status - 128 : 0;
	return rank->ending == RS_ENDING_SIGNALED ? rank->status : 0;
}

static inline const struct rs_call *rs_op_call(const struct rs_rank *rank, const struct rs_op *op)
{
	return &rank->calls.items[op->call];
}

static inline bool rs_op_is_timed(const struct rs_op *op)
{
	return op->start_ns != RS_NO_TIME && op->end_ns != RS_NO_TIME;
}

/* When it was issued, or else started; RS_NO_TIME if neither is known. */
static inline int64_t rs_op_issued_ns(const struct rs_op *op)
{
	return op->enqueue_ns != RS_NO_TIME ? op->enqueue_ns : op->start_ns;
}

/* The global rank of a group's member, or -1. */
static inline int32_t rs_group_member(const struct rs_group *group, int32_t index)
{
	return index >= 0 && index < group->size ? group->members[index] : -1;
}

#define RS_NO_INSTANCE SIZE_MAX

/* A number below instance_count that the matching operations of all ranks share. */
static inline size_t rs_call_instance(const struct rs_call *call, const struct rs_op *op)
{
	uint32_t place = op->seq - call->first_seq;

	return place < call->seq_count ? call->first_instance + place : RS_NO_INSTANCE;
}

static inline size_t rs_op_instance(const struct rs_rank *rank, const struct rs_op *op)
{
	return rs_call_instance(rs_op_call(rank, op), op);
}

/* Whether it comes from Ringside's own recording, and not from another tool's files. */
static inline bool rs_attempt_is_recorded(const struct rs_attempt *attempt)
{
	return attempt->count && attempt->items->clock_epoch_ns;
}

#endif
