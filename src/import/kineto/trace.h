/*
 * trace.h - a PyTorch profiler trace between its text and the model.
 *
 * events.c reads each event and keep.c files it under its process. Once the file is read, the
 * processes of a rank are joined, calls.c makes one call of the events that tell of it, and ops.c
 * adds the calls to the rank. When all files are read, numbering.c matches them across ranks.
 */
#ifndef RS_IMPORT_KINETO_TRACE_H
#define RS_IMPORT_KINETO_TRACE_H

#include "import/importer.h"
#include "import/json/reader.h"

/* Far beyond any real time, and small enough that sums and differences fit. */
#define RS_KINETO_LATEST_NS ((int64_t)1 << 62)
#define RS_KINETO_LONGEST_NS ((int64_t)1 << 55)
#define RS_KINETO_MOST_ELEMENTS ((int64_t)1 << 48)

/* What an event is to us. The last four tell of communication, the host's from the outside in. */
enum rs_kineto_role {
	RS_KINETO_IGNORED,
	RS_KINETO_PROCESS_NAME,
	RS_KINETO_STEP,
	RS_KINETO_RANGE,
	RS_KINETO_FRAME, /* of the user's own Python */
	RS_KINETO_LAUNCH,
	RS_KINETO_COPY,
	RS_KINETO_KERNEL,
	RS_KINETO_OPERATOR,   /* c10d::allreduce_ */
	RS_KINETO_PARAMETERS, /* record_param_comms */
	RS_KINETO_WORK,       /* nccl:all_reduce, gloo:all_reduce */
	RS_KINETO_COMM_KERNEL,
};

/* A process group. Numbers are -1 and strings NULL when unknown. */
struct rs_kineto_group {
	const char *name, *description;
	const char *ranks;    /* "[0, 1, 2]"; an event leaves out the middle of a long list */
	const char *backends; /* "cpu:gloo,cuda:nccl" */
	int32_t size, first, stride;
};

/* One event's account of a call. Likewise -1 and NULL when unknown. */
struct rs_kineto_account {
	int64_t start_ns, end_ns;
	const char *name, *collective, *site;
	struct rs_kineto_group group;
	int64_t correlation, external_id, seq;
	int64_t elements_in, elements_out;
	int64_t first_elements, all_elements; /* in the shapes of its arguments */
	int32_t named_rank; /* within the group: the peer or root, or else the caller */
	int32_t global_peer;
	int32_t first_scalar; /* of its arguments */
	uint32_t track;
	int32_t device;
	uint8_t role, dtype, blocks;
};

struct rs_kineto_launch {
	int64_t correlation, ns;
	uint32_t thread;
	bool is_of_graph;
};

struct rs_kineto_frame {
	int64_t start_ns, end_ns;
	const char *name; /* "train.py(88): step" */
	uint32_t thread;
};

/* The events with one `pid`: a host process, or a GPU. */
struct rs_kineto_process {
	uint64_t id;
	int32_t rank; /* as a fused trace gives it, or -1 */
	int32_t pid;  /* of a host process, or 0 */
	RS_ARRAY(struct rs_span) spans;
	RS_ARRAY(struct rs_kineto_account) accounts;
	RS_ARRAY(struct rs_kineto_launch) launches;
	RS_ARRAY(struct rs_kineto_frame) frames;
};

struct rs_kineto_event {
	struct rs_slice name;
	int64_t start_ns, duration_ns, correlation, bytes;
	uint64_t process, thread; /* a number, or the hash of a name */
	int32_t rank, device, stream;
	uint8_t role;
};

struct rs_kineto_name {
	const char *text;
	size_t length;
	bool is_comm;      /* the kernel of a call */
	bool communicates; /* that, or another library's */
};

struct rs_kineto_trace {
	const struct rs_input *input;
	struct rs_json_reader *json;
	bool is_kineto, is_our_export;
	int64_t base_ns;
	int32_t rank, world_size; /* -1 when unknown */
	const char *host, *backend, *nccl_version;
	RS_ARRAY(struct rs_kineto_group) groups;
	RS_ARRAY(struct rs_kineto_process) processes;
	struct rs_map process_numbers, labelled_ranks;
	size_t last_process;
	uint64_t untimed_events;
	RS_ARRAY(char) name_copy;
	struct rs_kineto_name recent_names[1024];
};

/* The accounts of one call; any of them may be NULL. */
struct rs_kineto_call {
	const struct rs_kineto_account *outer, *parameters, *work, *kernel;
	int64_t enqueue_ns, returned_ns, start_ns, end_ns;
	uint32_t thread;
	uint8_t kind;
	bool is_replayed, precedes_trace;
};

struct rs_kineto_calls {
	struct rs_kineto_call *items;
	size_t count, capacity;
};

/* What matching needs to know of an operation, beyond the model. */
struct rs_kineto_place {
	int64_t step, seq; /* PyTorch's own numbers, or -1 */
	bool is_unmatched;
};

struct rs_kineto_rank {
	struct rs_rank rank;
	struct rs_kineto_place *places; /* by operation */
	int64_t first_step;             /* or -1 */
	bool assumes_groups;
	struct rs_map membership_numbers; /* by key, while it is filled */
};

/* events.c: reads the array that comes next. */
void rs_kineto_read_events(struct rs_kineto_trace *trace);

/* arguments.c: these two take the next value. */
void rs_kineto_account_init(struct rs_kineto_account *account);
void rs_kineto_read_argument(struct rs_kineto_trace *trace, struct rs_slice key,
			     struct rs_kineto_account *account);
const char *rs_kineto_read_string(struct rs_kineto_trace *trace); /* NULL if empty */
const char *rs_kineto_read_ranks(struct rs_kineto_trace *trace);
/* From 0 to below RS_MOST_RANKS, or else -1. */
int32_t rs_kineto_small_number(struct rs_slice text);

/* keep.c. The account may be NULL unless the event tells of communication. */
const struct rs_kineto_name *rs_kineto_name(struct rs_kineto_trace *trace, struct rs_slice text);
void rs_kineto_keep(struct rs_kineto_trace *trace, const struct rs_kineto_event *event,
		    struct rs_kineto_account *account);
/* Moves all of one process's events to another. */
void rs_kineto_process_absorb(struct rs_kineto_process *whole, struct rs_kineto_process *part);
void rs_kineto_process_fini(struct rs_kineto_process *process);

/* numbers.c */
/* The number that follows the word in the text, as in "rank-3", or -1. */
int32_t rs_kineto_number_after(const char *text, const char *word);

/* sites.c */
bool rs_kineto_is_users_frame(struct rs_slice name);
/* "train.py:88" from the innermost of the user's frames in "train.py(88): step;...", or NULL. */
const char *rs_kineto_site(struct rs_model *model, struct rs_slice stack);
/* One for each call, which must be in order. An array to free. */
const char **rs_kineto_find_sites(struct rs_model *model, struct rs_kineto_process *process,
				  const struct rs_kineto_calls *calls);

/* calls.c: in the order of issue. They point into the process. */
void rs_kineto_find_calls(struct rs_kineto_process *process, struct rs_kineto_calls *calls);

/* groups.c */
/* The global rank that the calls imply, or -1. */
int32_t rs_kineto_implied_rank(const struct rs_kineto_trace *trace,
			       const struct rs_kineto_calls *calls);
/* The index of the rank's membership of the group, which is added if it is new. */
uint32_t rs_kineto_join(const struct rs_kineto_trace *trace, struct rs_kineto_rank *rank,
			const struct rs_kineto_group *told, const char *backend);

/* ops.c: takes the process's spans. The caller has set the rank's number, or -1. */
void rs_kineto_fill_rank(const struct rs_kineto_trace *trace, struct rs_kineto_process *process,
			 struct rs_kineto_rank *rank);

/* numbering.c: gives each operation its seq. */
void rs_kineto_number(struct rs_model *model, struct rs_kineto_rank *ranks, size_t count);

#endif
