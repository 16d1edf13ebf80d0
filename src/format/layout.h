/*
 * layout.h - the files of a recording and the ring's memory. docs/format.md is the specification.
 */
#ifndef RS_FORMAT_LAYOUT_H
#define RS_FORMAT_LAYOUT_H

#include <stddef.h>
#include <stdint.h>

#include "format/vocabulary.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the format is little-endian");

#define RS_FORMAT_VERSION 2
#define RS_MAGIC "RINGSIDE"

/* A ring is read while it is written, so all access to it is atomic. */
#define RS_LOAD(place) __atomic_load_n(&(place), __ATOMIC_RELAXED)
#define RS_STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELAXED)
#define RS_ACQUIRE(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define RS_RELEASE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)
/* Not a read-modify-write: for a place that one thread at a time changes. */
#define RS_BUMP(place, by) RS_STORE(place, (__typeof__(place))(RS_LOAD(place) + (by)))

enum rs_file_kind {
	RS_FILE_RING = 1,
	RS_FILE_CATALOG,
	RS_FILE_LOG,
	RS_FILE_STATE,
	RS_FILE_OUTLINE,
};

struct rs_file_header {
	char magic[8];
	uint16_t version;
	uint16_t kind;
	uint32_t header_bytes;
};

struct rs_beat {
	uint64_t ticks;
	int64_t monotonic_ns, realtime_ns;
};

struct rs_status {
	uint64_t generation; /* of two state files, the higher is the newer */
	struct rs_beat beat;
	uint64_t ending; /* RS_ENDING_UNKNOWN until it is known */
	int64_t status;
	int64_t ended_realtime_ns;
	uint64_t logged_ops;
	uint64_t clock_steps;
	uint64_t lost[15]; /* by enum rs_lost */
};

/* In the status of a process that the kernel killed for memory. */
#define RS_STATUS_OUT_OF_MEMORY ((int64_t)1 << 32)

enum rs_table_id {
	RS_OPS,
	RS_SPANS,
	RS_LINKS,
	RS_TABLE_COUNT
};

struct rs_extent {
	uint64_t offset;
	uint32_t count; /* a power of two */
	uint32_t stride;
};

struct rs_ring_header {
	struct rs_file_header file;
	struct rs_extent tables[RS_TABLE_COUNT];
	struct rs_extent catalog;
	uint64_t catalog_head; /* bytes ever appended */
	uint64_t catalog_tail; /* bytes that have reached the catalog file */
	uint64_t beat_count;   /* its lowest bit picks the beat that is whole */
	struct rs_beat beats[2];
	struct rs_status status; /* its generation and beat are unused here */
	char folder[3752];       /* where the process's other files are */
};

/* A slot starts with a tag: a ticket, which rises with each entry of a table, above these bits. */
enum {
	RS_TAG_USED = 0x01,    /* holds a whole entry that is in no log yet */
	RS_TAG_FILLING = 0x02, /* claimed, and not whole yet */
	/* An entry stays in the ring, and may change, while anything holds it. */
	RS_HOLD_OWNER = 0x04,
	RS_HOLD_LAUNCH = 0x08,
	RS_HOLD_WORK = 0x10,
	RS_HOLD_LINGER = 0x20, /* more may be learnt; the writer lets go of this one in time */
	RS_HOLDS = 0x3c,
	RS_TICKET_SHIFT = 8,
};

enum {
	RS_OP_REPLAYED = 0x01,
	RS_OP_PER_RANK = 0x02, /* bytes is one member's share, as the group's size was unknown */
	/*
	 * The GPU end is one thread's, and others ran on. Start ticks are then the network's end.
	 */
	RS_OP_SPLIT = 0x04,
	RS_OP_ANCHORED =
		0x08, /* in format 1: though repaired, its end ticks are a prompt sighting */
	RS_OP_WITNESSED = 0x10, /* its state comes from its stream, not from NCCL's reports */
	RS_OP_HAD_LINKS = 0x20, /* with no witness: the proxy reported transfers of it */
	RS_OP_DETACHED = 0x40,  /* its call has returned, and a wait for it is a span */
};

struct rs_op_shape {
	uint32_t group;
	int32_t peer;
	uint16_t site, algorithm, protocol; /* names */
	uint16_t stream;
	uint8_t kind, dtype, channels, flags;
	uint8_t state, source;
	uint16_t check; /* in a ring, rs_op_check() or 0; the codec keeps its own flags here */
};

/* A time of 0 is unknown. */
struct rs_op_slot {
	uint64_t tag;
	uint64_t enqueue_ticks, start_ticks, end_ticks;
	uint64_t gpu_start_ns, gpu_end_ns; /* on the GPU's own timer */
	uint64_t bytes;
	uint32_t seq;
	uint32_t replays; /* how many of the first seq collectives were graph replays */
	struct rs_op_shape shape;
};

/* A parity of what says which call this is. Times and progress change too often for one. */
static inline uint16_t rs_op_check(const struct rs_op_slot *op)
{
	uint64_t sum = RS_LOAD(op->tag) >> RS_TICKET_SHIFT ^ RS_LOAD(op->enqueue_ticks) ^
		       RS_LOAD(op->bytes) ^ RS_LOAD(op->seq) ^ RS_LOAD(op->replays) ^
		       RS_LOAD(op->shape.group) ^ (uint32_t)RS_LOAD(op->shape.peer) ^
		       RS_LOAD(op->shape.site) ^ RS_LOAD(op->shape.kind) ^ RS_LOAD(op->shape.dtype);

	sum ^= sum >> 32;
	sum ^= sum >> 16;
	return (uint16_t)(0x100 | ((sum ^ sum >> 8) & 0xff));
}

enum rs_span_clock {
	RS_CLOCK_TICKS,
	RS_CLOCK_MONOTONIC,
	RS_CLOCK_GPU,     /* the timer of the GPU that the detail names */
	RS_CLOCK_READING, /* no span: at these ticks the host saw the value on that timer */
	RS_CLOCK_COUNT
};

struct rs_span_shape {
	uint32_t track;
	int32_t peer;
	uint16_t name;
	uint8_t kind, detail, clock;
	uint8_t unused[3];
};

struct rs_span_slot {
	uint64_t tag;
	uint64_t start, end;
	uint64_t value;
	uint32_t op; /* the low half of an operation's ticket, or 0 */
	uint32_t unused;
	struct rs_span_shape shape;
};

enum {
	RS_LINK_WINDOW = 8
};

struct rs_link_slot {
	uint64_t tag;
	uint64_t progress_ticks; /* 0 until the proxy takes it up */
	uint32_t op;
	int32_t peer;
	uint32_t steps, steps_done;
	uint8_t waits[RS_LINK_WINDOW]; /* of each open step, at its number modulo the window */
	uint8_t channel, sends;
	uint8_t unused[6];
};

union rs_slot {
	uint64_t tag;
	struct rs_op_slot op;
	struct rs_span_slot span;
	struct rs_link_slot link;
	uint64_t words[sizeof(struct rs_op_slot) / 8];
};

static inline size_t rs_slot_bytes(enum rs_table_id table)
{
	if (table == RS_OPS)
		return sizeof(struct rs_op_slot);
	return table == RS_SPANS ? sizeof(struct rs_span_slot) : sizeof(struct rs_link_slot);
}

enum rs_catalog_type {
	RS_CATALOG_NAME = 1,
	RS_CATALOG_FACT,
	RS_CATALOG_GROUP,
	RS_CATALOG_GROUP_EVENT,
	RS_CATALOG_WARNING,
	RS_CATALOG_FRAME,
};

enum rs_group_event {
	RS_GROUP_CLOSED = 1,        /* the value is when, in ticks */
	RS_GROUP_SERVES,            /* this communicator carries the group whose id is the value */
	RS_GROUP_HIDES_REPLAYS,     /* a graph was captured while kernel events were off */
	RS_GROUP_MISCOUNTS_REPLAYS, /* some of its replays were seen, and some not */
};

enum {
	RS_MOST_NAMES = 1 << 16,
	RS_MOST_RANKS = 1 << 22,
};

_Static_assert(sizeof(struct rs_file_header) == 16, "layout");
_Static_assert(sizeof(struct rs_status) == 192, "layout");
_Static_assert(sizeof(struct rs_ring_header) == 4096, "layout");
_Static_assert(sizeof(struct rs_op_slot) == 88, "layout");
_Static_assert(sizeof(struct rs_span_slot) == 56, "layout");
_Static_assert(sizeof(struct rs_link_slot) == 48, "layout");

#endif
