/* abi.h - NCCL's profiler interface, versions 1 to 7, declared from its published layouts. */
#ifndef RS_NCCL_ABI_H
#define RS_NCCL_ABI_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define RS_INLINE static inline __attribute__((always_inline))

enum {
	RS_NCCL_NEWEST = 7,
	RS_NCCL_LARGEST_EVENT_BYTES = 136,
	RS_NCCL_MOST_CHANNELS = 256, /* in RCCL; NCCL has 64 */
};

/* An event's type is also its bit in the activation mask. */
enum {
	RS_NCCL_GROUP = 0x1,
	RS_NCCL_COLL = 0x2,
	RS_NCCL_P2P = 0x4,
	RS_NCCL_PROXY_OP = 0x8,
	RS_NCCL_PROXY_STEP = 0x10,
	RS_NCCL_PROXY_CTRL = 0x20,
	RS_NCCL_KERNEL_CH = 0x40,
	RS_NCCL_NET_PLUGIN = 0x80,
	RS_NCCL_GROUP_API = 0x100,
	RS_NCCL_COLL_API = 0x200,
	RS_NCCL_P2P_API = 0x400,
	RS_NCCL_KERNEL_LAUNCH = 0x800,
	RS_NCCL_CE_COLL = 0x1000,
	RS_NCCL_CE_SYNC = 0x2000,
	RS_NCCL_CE_BATCH = 0x4000,
	RS_NCCL_KERNEL_PHASE = 0x8000,
};

enum {
	RS_NCCL_SEND_GPU_WAIT = 8,
	RS_NCCL_SEND_WAIT = 9,
	RS_NCCL_RECV_WAIT = 10,
	RS_NCCL_RECV_FLUSH_WAIT = 11,
	RS_NCCL_RECV_GPU_WAIT = 12,
	RS_NCCL_LAST_STATE_OF_V3 = 18,
	RS_NCCL_PROXY_IN_PROGRESS = 19,
	RS_NCCL_SEND_PEER_WAIT = 20,
	RS_NCCL_KERNEL_STOP = 22,
};

typedef int rs_nccl_init_v1(void **context, int *mask);
typedef int rs_nccl_init_v4(void **context, int *mask, const char *name, uint64_t id, int nodes,
			    int size, int rank, void *logger);
typedef int rs_nccl_init_v5(void **context, uint64_t id, int *mask, const char *name, int nodes,
			    int size, int rank, void *logger);

struct rs_nccl_plugin {
	const char *name;
	union {
		rs_nccl_init_v1 *v1;
		rs_nccl_init_v4 *v4;
		rs_nccl_init_v5 *v5;
	} init;
	int (*start)(void *context, void **handle, void *event);
	int (*stop)(void *handle);
	int (*state)(void *handle, int state, void *args);
	int (*finalize)(void *context);
};

/* What init is told. Before v4 that is only the mask, and size is 0. */
struct rs_nccl_greeting {
	int version;
	int *mask;
	const char *name;
	uint64_t id;
	int nodes, size, rank;
	void *logger;
	const void *caller; /* an address inside NCCL */
};

/* The fields of the events whose layout we read, or that differs between versions. */
enum rs_nccl_field {
	RS_EVENT_PARENT,
	RS_EVENT_RANK,
	RS_COLL_COMM,
	RS_COLL_SEQ,
	RS_COLL_FUNC,
	RS_COLL_SEND_BUFFER,
	RS_COLL_RECV_BUFFER,
	RS_COLL_COUNT,
	RS_COLL_ROOT,
	RS_COLL_DTYPE,
	RS_COLL_CHANNELS,
	RS_COLL_WARPS,
	RS_COLL_ALGORITHM,
	RS_COLL_PROTOCOL,
	RS_COLL_GROUP,
	RS_P2P_COMM,
	RS_P2P_FUNC,
	RS_P2P_BUFFER,
	RS_P2P_DTYPE,
	RS_P2P_COUNT,
	RS_P2P_PEER,
	RS_P2P_CHANNELS,
	RS_P2P_GROUP,
	RS_PROXY_PID,
	RS_PROXY_CHANNEL,
	RS_PROXY_PEER,
	RS_PROXY_STEPS,
	RS_PROXY_SENDS,
	RS_STEP_NUMBER,
	RS_KERNEL_CHANNEL,
	RS_KERNEL_TIME,
	RS_GROUP_API_CAPTURED,
	RS_GROUP_API_DEPTH,
	RS_API_FUNC,
	RS_API_COUNT,
	RS_API_DTYPE,
	RS_COLL_API_ROOT,
	RS_COLL_API_STREAM,
	RS_COLL_API_CAPTURED,
	RS_P2P_API_STREAM,
	RS_P2P_API_CAPTURED,
	RS_KERNEL_LAUNCH_STREAM,
	RS_NCCL_FIELD_COUNT
};

/* Offsets are for v1, v2, v3, v4, and v5 on; 0 where the field is absent. */
static const struct {
	uint8_t bytes;
	uint8_t offsets[5];
	bool is_word; /* a string, except in v1, where it is a one-byte number */
} rs_nccl_fields[RS_NCCL_FIELD_COUNT] = {
	[RS_EVENT_PARENT] = { 8, { 8, 8, 8, 8, 8 } },
	[RS_EVENT_RANK] = { 4, { 16, 16, 16, 16, 16 } },
	[RS_COLL_COMM] = { 8, { 32, 32, 32, 0, 0 } },
	[RS_COLL_SEQ] = { 8, { 40, 40, 40, 24, 24 } },
	[RS_COLL_FUNC] = { 8, { 48, 48, 48, 32, 32 }, true },
	[RS_COLL_SEND_BUFFER] = { 8, { 56, 56, 56, 40, 40 } },
	[RS_COLL_RECV_BUFFER] = { 8, { 64, 64, 64, 48, 48 } },
	[RS_COLL_COUNT] = { 8, { 72, 72, 72, 56, 56 } },
	[RS_COLL_ROOT] = { 4, { 80, 80, 80, 64, 64 } },
	[RS_COLL_DTYPE] = { 8, { 84, 88, 88, 72, 72 }, true },
	[RS_COLL_CHANNELS] = { 1, { 104, 104, 96, 80, 80 } },
	[RS_COLL_WARPS] = { 1, { 105, 105, 97, 81, 81 } },
	[RS_COLL_ALGORITHM] = { 8, { 106, 112, 104, 88, 88 }, true },
	[RS_COLL_PROTOCOL] = { 8, { 107, 120, 112, 96, 96 }, true },
	[RS_COLL_GROUP] = { 8, { 0, 0, 0, 0, 104 } },
	[RS_P2P_COMM] = { 8, { 32, 32, 32, 0, 0 } },
	[RS_P2P_FUNC] = { 8, { 40, 40, 40, 24, 24 }, true },
	[RS_P2P_BUFFER] = { 8, { 48, 48, 48, 32, 32 } },
	[RS_P2P_DTYPE] = { 8, { 56, 56, 56, 40, 40 }, true },
	[RS_P2P_COUNT] = { 8, { 64, 64, 64, 48, 48 } },
	[RS_P2P_PEER] = { 4, { 72, 72, 72, 56, 56 } },
	[RS_P2P_CHANNELS] = { 1, { 0, 0, 0, 60, 60 } },
	[RS_P2P_GROUP] = { 8, { 0, 0, 0, 0, 64 } },
	[RS_PROXY_PID] = { 4, { 24, 24, 24, 24, 24 } },
	[RS_PROXY_CHANNEL] = { 1, { 28, 28, 28, 28, 28 } },
	[RS_PROXY_PEER] = { 4, { 32, 32, 32, 32, 32 } },
	[RS_PROXY_STEPS] = { 4, { 36, 36, 36, 36, 36 } },
	[RS_PROXY_SENDS] = { 4, { 44, 44, 44, 44, 44 } },
	[RS_STEP_NUMBER] = { 4, { 24, 24, 24, 24, 24 } },
	[RS_KERNEL_CHANNEL] = { 1, { 0, 0, 24, 24, 24 } },
	[RS_KERNEL_TIME] = { 8, { 0, 0, 0, 32, 32 } },
	[RS_GROUP_API_CAPTURED] = { 1, { 0, 0, 0, 0, 24 } },
	[RS_GROUP_API_DEPTH] = { 4, { 0, 0, 0, 0, 28 } },
	[RS_API_FUNC] = { 8, { 0, 0, 0, 0, 24 }, true },
	[RS_API_COUNT] = { 8, { 0, 0, 0, 0, 32 } },
	[RS_API_DTYPE] = { 8, { 0, 0, 0, 0, 40 }, true },
	[RS_COLL_API_ROOT] = { 4, { 0, 0, 0, 0, 48 } },
	[RS_COLL_API_STREAM] = { 8, { 0, 0, 0, 0, 56 } },
	[RS_COLL_API_CAPTURED] = { 1, { 0, 0, 0, 0, 64 } },
	[RS_P2P_API_STREAM] = { 8, { 0, 0, 0, 0, 48 } },
	[RS_P2P_API_CAPTURED] = { 1, { 0, 0, 0, 0, 56 } },
	[RS_KERNEL_LAUNCH_STREAM] = { 8, { 0, 0, 0, 0, 24 } },
};

RS_INLINE size_t rs_nccl_offset(int version, enum rs_nccl_field field)
{
	return rs_nccl_fields[field].offsets[version < 5 ? version - 1 : 4];
}

RS_INLINE size_t rs_nccl_width(int version, enum rs_nccl_field field)
{
	return version == 1 && rs_nccl_fields[field].is_word ? 1 : rs_nccl_fields[field].bytes;
}

/* 0 for an absent field. With a constant version and field this is a single load. */
RS_INLINE uint64_t rs_nccl_get(const void *event, int version, enum rs_nccl_field field)
{
	uint64_t value = 0;

	if (rs_nccl_offset(version, field))
		memcpy(&value, (const char *)event + rs_nccl_offset(version, field),
		       rs_nccl_width(version, field));
	return value;
}

/* Whether a Coll's kernel is one for symmetric memory. Only v7 says. */
RS_INLINE bool rs_nccl_is_symmetric(const void *event, int version)
{
	return version >= 7 && ((const char *)event)[120];
}

/* Before v5 the type is one byte, and the padding after it may hold anything. */
RS_INLINE uint64_t rs_nccl_type(const void *event, int version)
{
	uint64_t type = 0;

	memcpy(&type, event, version < 5 ? 1 : sizeof type);
	return type;
}

#endif
