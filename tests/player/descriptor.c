#include "descriptor.h"

#include <string.h>

#define PUT(offset, type, value)                                                                   \
	do {                                                                                       \
		type stored = (type)(value);                                                       \
		memcpy(out->bytes + (offset), (const void *)&stored, sizeof(type));                \
	} while (0)
#define PUT_POINTER(offset, value) PUT(offset, const void *, value)

/* Version 1 passes positions in these lists where later ones pass the names. */
static const char *const funcs[] = { "Broadcast",     "Reduce",    "AllGather",
				     "ReduceScatter", "AllReduce", "SendRecv",
				     "Send",          "Recv",      NULL };
static const char *const dtypes[] = { "ncclInt8",    "Unknown",      "ncclInt32",   "ncclUint32",
				      "ncclInt64",   "ncclUint64",   "ncclFloat16", "ncclFloat32",
				      "ncclFloat64", "ncclBfloat16", NULL };
static const char *const algos[] = { "TREE",          "RING", "COLLNET_DIRECT",
				     "COLLNET_CHAIN", "NVLS", "NVLS_TREE",
				     "PAT",           NULL };
static const char *const protos[] = { "LL", "LL128", "SIMPLE", NULL };

static int position(const char *const *names, const char *name)
{
	int i = 0;

	while (names[i] && (!name || strcmp(names[i], name) != 0))
		i++;
	return i;
}

static void put_coll_v1_to_v3(struct descriptor *out, int version, const struct fake_event *event)
{
	int channels_at = version == 3 ? 96 : 104;

	PUT(40, uint64_t, event->seq);
	PUT_POINTER(56, NULL);
	PUT_POINTER(64, NULL);
	PUT(72, uint64_t, event->count);
	PUT(80, int32_t, event->peer);
	PUT(channels_at, uint8_t, event->channels * 2); /* only an upper bound */
	PUT(channels_at + 1, uint8_t, 9);
	if (version == 1) {
		PUT(48, uint8_t, position(funcs, event->func));
		PUT(84, uint8_t, position(dtypes, event->dtype));
		PUT(88, uint32_t, 0);
		PUT(106, uint8_t, position(algos, event->algo));
		PUT(107, uint8_t, position(protos, event->proto));
		PUT(108, int32_t, 0);
		PUT(112, int32_t, 0);
		return;
	}
	PUT_POINTER(48, event->func);
	PUT_POINTER(88, event->dtype);
	PUT_POINTER(channels_at + 8, event->algo);
	PUT_POINTER(channels_at + 16, event->proto);
}

static void put_p2p_v1_to_v3(struct descriptor *out, int version, const struct fake_event *event)
{
	if (version == 1) {
		PUT(40, uint8_t, position(funcs, event->func));
		PUT(56, uint8_t, position(dtypes, event->dtype));
	} else {
		PUT_POINTER(40, event->func);
		PUT_POINTER(56, event->dtype);
	}
	PUT_POINTER(48, NULL);
	PUT(64, uint64_t, event->count);
	PUT(72, int32_t, event->peer);
}

/* What Coll and CeColl have in common. */
static void put_collective(struct descriptor *out, const struct fake_event *event)
{
	PUT(24, uint64_t, event->seq);
	PUT_POINTER(32, event->func);
	PUT_POINTER(40, NULL);
	PUT_POINTER(48, NULL);
	PUT(56, uint64_t, event->count);
	PUT(64, int32_t, event->peer);
	PUT_POINTER(72, event->dtype);
}

static void put_coll(struct descriptor *out, int version, const struct fake_event *event)
{
	put_collective(out, event);
	PUT(80, uint8_t, event->channels);
	PUT(81, uint8_t, 9);
	PUT_POINTER(88, event->algo);
	PUT_POINTER(96, event->proto);
	if (version >= 5)
		PUT_POINTER(104, event->group);
	if (version >= 7)
		memset(out->bytes + 112, 0, 24);
}

static void put_copy_engine(struct descriptor *out, const struct fake_event *event)
{
	put_collective(out, event);
	PUT_POINTER(80, "MC");
	PUT(88, bool, false);
	PUT(92, uint32_t, 1);
	PUT(96, uint32_t, 1);
	PUT(100, uint32_t, event->seq);
	PUT(104, uint64_t, event->stream);
}

static void put_p2p(struct descriptor *out, int version, const struct fake_event *event)
{
	PUT_POINTER(24, event->func);
	PUT_POINTER(32, NULL);
	PUT_POINTER(40, event->dtype);
	PUT(48, uint64_t, event->count);
	PUT(56, int32_t, event->peer);
	PUT(60, uint8_t, event->channels);
	if (version >= 5)
		PUT_POINTER(64, event->group);
}

static void put_api(struct descriptor *out, const struct fake_event *event)
{
	int stream_at = event->type == FAKE_COLL_API ? 56 : 48;

	PUT_POINTER(24, event->func);
	PUT(32, uint64_t, event->count);
	PUT_POINTER(40, event->dtype);
	if (event->type == FAKE_COLL_API)
		PUT(48, int32_t, event->peer);
	PUT(stream_at, uint64_t, event->stream);
	PUT(stream_at + 8, bool, event->captured);
}

static void put_proxy_op(struct descriptor *out, const struct fake_event *event)
{
	PUT(24, int32_t, event->pid);
	PUT(28, uint8_t, event->channel);
	PUT(32, int32_t, event->peer);
	PUT(36, int32_t, event->steps);
	PUT(40, int32_t, event->chunk);
	PUT(44, int32_t, event->sends);
}

static void put_body(struct descriptor *out, int version, const struct fake_event *event)
{
	switch (event->type) {
	case FAKE_COLL:
		(version < 4 ? put_coll_v1_to_v3 : put_coll)(out, version, event);
		break;
	case FAKE_P2P:
		(version < 4 ? put_p2p_v1_to_v3 : put_p2p)(out, version, event);
		break;
	case FAKE_CE_COLL:
		put_copy_engine(out, event);
		break;
	case FAKE_COLL_API:
	case FAKE_P2P_API:
		put_api(out, event);
		break;
	case FAKE_PROXY_OP:
		put_proxy_op(out, event);
		break;
	case FAKE_PROXY_STEP:
		PUT(24, int32_t, event->step);
		break;
	case FAKE_KERNEL:
		PUT(24, uint8_t, event->channel);
		if (version >= 4)
			PUT(32, uint64_t, event->gpu_ns);
		break;
	case FAKE_GROUP_API:
		PUT(24, bool, event->captured);
		PUT(28, int32_t, event->depth);
		break;
	case FAKE_LAUNCH:
		PUT(24, uint64_t, event->stream);
		break;
	default:
		break;
	}
}

void descriptor_fill(struct descriptor *out, int version, const struct fake_comm *comm,
		     const struct fake_event *event)
{
	bool is_operation = event->type & (FAKE_COLL | FAKE_P2P);
	bool has_rank = is_operation || event->type & (FAKE_PROXY_OP | FAKE_PROXY_STEP | FAKE_NET);

	memset(out, 0xa5, sizeof(*out));
	if (version < 5)
		PUT(0, uint8_t, event->type);
	else
		PUT(0, uint64_t, event->type);
	PUT_POINTER(8, is_operation && version < 5 ? event->group : event->parent);
	PUT(16, int32_t, has_rank ? comm->rank : 0);
	if (is_operation && version < 4) {
		PUT_POINTER(24, NULL);
		PUT(32, uint64_t, comm->id);
	}
	put_body(out, version, event);
}
