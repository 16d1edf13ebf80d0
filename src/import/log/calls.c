/* The messages that are about communicators and the calls made on them. */
#include <inttypes.h>

#include "base/pool.h"
#include "format/layout.h"
#include "import/log/process.h"
#include "import/nccl_names.h"

#define MOST_ELEMENTS ((uint64_t)1 << 38)
#define IS_STARTING ((uint64_t)1 << 63) /* in `communicators`, between START and COMPLETE */

enum {
	MOST_GPUS = 256,
	FEW_CALLS = 128,
	MOST_GROUPED = 256, /* calls that may await their algorithm */
};

static struct rs_rank *gpu_at(const struct rs_log_process *process, uint64_t place)
{
	return &process->gpus.items[(place & ~IS_STARTING) >> 32];
}

static struct rs_membership *membership_at(const struct rs_log_process *process, uint64_t place)
{
	return &gpu_at(process, place)->memberships.items[(uint32_t)place - 1];
}

static uint64_t place_of(const struct rs_log_process *process, uint64_t address)
{
	const uint64_t *place = rs_map_find(&process->communicators, address);

	return place ? *place : 0;
}

/* A process is one rank, until it joins one communicator with a second device. */
static size_t gpu_for(struct rs_log_process *process, const struct rs_membership *membership)
{
	bool is_second = (*rs_map_at(&process->uses, membership->key))++;

	for (size_t i = 0; i < process->gpus.count; i++)
		if (process->gpus.items[i].memberships.items->device == membership->device)
			return i;
	if (process->gpus.count && (!is_second || process->gpus.count == MOST_GPUS))
		return 0;
	rs_rank_init(RS_PUSH(process->gpus));
	return process->gpus.count - 1;
}

static uint64_t join(struct rs_log_process *process, uint64_t address,
		     struct rs_membership membership)
{
	uint64_t *uses = rs_map_at(&process->uses,
				   rs_hash_mix(~membership.key, (uint64_t)membership.device));

	membership.key = rs_hash_mix(membership.key, (*uses)++);
	membership.backend = rs_model_string(process->model, "nccl");
	membership.closed_ns = RS_NO_TIME;
	size_t number = gpu_for(process, &membership);
	struct rs_rank *gpu = &process->gpus.items[number];
	*RS_PUSH(gpu->memberships) = membership;
	return *rs_map_at(&process->communicators, address) =
		       (uint64_t)number << 32 | gpu->memberships.count;
}

/* Before 2.18 there are no ids, and later a split has only its parent, its count and its colour. */
static void identify(const struct rs_log_process *process, struct rs_slice text,
		     struct rs_membership *membership)
{
	uint64_t id = rs_log_number_after(text, " commId ", 0);
	uint64_t parent_place = place_of(process, rs_log_number_after(text, " parent ", 0));
	uint64_t count = rs_log_number_after(text, "Count ", 0);

	membership->key = (uint64_t)membership->size;
	if (id) {
		membership->key = id;
		membership->name = rs_model_format(process->model, "0x%" PRIx64, id);
		membership->key_is_unique = true;
	} else if (parent_place) {
		const struct rs_membership *parent = membership_at(process, parent_place);
		membership->key = rs_hash_mix(rs_hash_mix(parent->key, count),
					      rs_log_number_after(text, " color ", 0));
		membership->name = rs_model_format(process->model, "%.64s/%" PRIu64,
						   parent->name ? parent->name : "split", count);
		membership->key_is_unique = parent->key_is_unique;
	}
}

static void end_communicator(struct rs_log_process *process, uint64_t address, bool is_finished)
{
	uint64_t place = place_of(process, address);

	if (!place)
		return;
	/* Any time but RS_NO_TIME marks its calls finished. rs_log_add_ranks() clears the time. */
	if (is_finished)
		membership_at(process, place)->closed_ns = 0;
	*rs_map_at(&process->communicators, address) = 0;
}

void rs_log_hear_communicator(struct rs_log_process *process, struct rs_slice text)
{
	uint64_t address = rs_log_number_after(text, "comm ", 0);
	uint64_t size = rs_log_number_after(text, " nranks ", 0);
	uint64_t index = rs_log_number_after(text, " rank ", size);
	bool starts = rs_slice_find(text, "- Init START");
	bool is_destroyed = rs_slice_find(text, "- Destroy COMPLETE");

	if (is_destroyed || rs_slice_find(text, "- Abort COMPLETE"))
		end_communicator(process, address, is_destroyed);
	if (index >= size || size >= RS_MOST_RANKS ||
	    !(starts || rs_slice_find(text, "- Init COMPLETE")))
		return;
	uint64_t place = place_of(process, address);
	if (starts || !(place & IS_STARTING)) {
		struct rs_membership membership = {
			.size = (int32_t)size,
			.index = (int32_t)index,
			.device = (int32_t)(rs_log_number_after(text, " cudaDev ", 0) % MOST_GPUS),
		};
		identify(process, text, &membership);
		place = join(process, address, membership);
	}
	process->progress_line = starts ? process->progress_line : process->line;
	*rs_map_at(&process->communicators, address) =
		starts ? place | IS_STARTING : place & ~IS_STARTING;
}

static struct rs_slice function_in(struct rs_slice text)
{
	const char *colon = rs_slice_find(text, ":");

	return (struct rs_slice){ text.at, colon ? (size_t)(colon - text.at) : 0 };
}

/* NCCL counts launches, in some versions only those over the network. A leap shows lost lines. */
static bool is_next_count(struct rs_log_process *process, uint64_t place, struct rs_slice text)
{
	struct rs_slice digits = rs_log_word_after(text, "opCount ");
	uint64_t count = digits.length ? strtoull(digits.at, NULL, 16) : 0;
	uint64_t *next = rs_map_at(&process->call_counts, rs_hash_mix(~(place & ~IS_STARTING), 0));
	bool is_next = count <= *next;

	*next = count + 1;
	return is_next;
}

static void drop_older_calls(struct rs_rank *gpu)
{
	size_t dropped = gpu->ops.count - FEW_CALLS / 2;

	memmove(gpu->ops.items, gpu->ops.items + dropped, FEW_CALLS / 2 * sizeof(struct rs_op));
	gpu->ops.count = FEW_CALLS / 2;
	gpu->unread_ops += dropped;
}

static struct rs_slice from_label(struct rs_slice text, const char *label)
{
	const char *found = rs_slice_find(text, label);

	return found ? (struct rs_slice){ found, (size_t)(text.at + text.length - found) } : text;
}

bool rs_log_hear_call(struct rs_log_process *process, const struct rs_log_message *message)
{
	struct rs_slice text = message->text, rest = from_label(text, " datatype ");
	struct rs_slice size_word = rs_log_word_after(rest, "[nranks=");
	uint64_t address = rs_log_number_after(rest, " comm ", 0);
	uint64_t size = rs_log_number_after(size_word, "", 0);
	uint64_t count = rs_log_number_after(text, " count ", UINT64_MAX);
	uint64_t root = rs_log_number_after(rest, " root ", size);

	if (!address || !size || size >= RS_MOST_RANKS ||
	    size_word.at[size_word.length - 1] != ']' || count == UINT64_MAX)
		return false;
	uint64_t place = place_of(process, address);
	if (!place)
		place = join(process, address,
			     (struct rs_membership){ .key = size,
						     .size = (int32_t)size,
						     .index = -1,
						     .device = message->device });
	struct rs_rank *gpu = gpu_at(process, place);
	struct rs_call call = {
		.membership = (uint32_t)place - 1,
		.kind = rs_kind_of_nccl_function(function_in(text)),
		.dtype = rs_dtype_of_nccl_number(
			rs_log_number_after(rest, " datatype ", UINT64_MAX)),
	};
	call.peer = rs_kind_has_peer(call.kind) && root < size ? (int32_t)root : -1;
	call.is_share = rs_kind_counts_shares(call.kind);
	uint64_t lane =
		rs_kind_is_p2p(call.kind) ? (uint64_t)(uint32_t)call.peer << 8 | call.kind : 0;
	bool is_in_turn = is_next_count(process, place, text);
	process->progress_line = process->line;
	if (process->keeps_few_calls && gpu->ops.count >= FEW_CALLS)
		drop_older_calls(gpu);
	*RS_PUSH(gpu->ops) = (struct rs_op){
		.seq = (uint32_t)++ *
		       rs_map_at(&process->call_counts, rs_hash_mix(place & ~IS_STARTING, lane)),
		.enqueue_ns = rs_log_time_ns(message->before),
		.start_ns = RS_NO_TIME,
		.end_ns = RS_NO_TIME,
		.bytes = call.dtype && count < MOST_ELEMENTS ? count * rs_dtype_bytes(call.dtype)
							     : RS_NO_BYTES,
		.call = rs_rank_add_call(gpu, &call),
		.state = RS_UNVERIFIED,
	};
	return is_in_turn;
}

static struct rs_op *op_awaiting_algorithm(const struct rs_rank *gpu, unsigned kind)
{
	for (size_t back = 1; back <= RS_MIN(gpu->ops.count, MOST_GROUPED); back++) {
		struct rs_op *op = &gpu->ops.items[gpu->ops.count - back];
		const struct rs_call *call = rs_op_call(gpu, op);
		if (call->kind == kind && gpu->memberships.items[call->membership].index <= 0)
			return call->algorithm ? NULL : op;
	}
	return NULL;
}

/* "AllReduce: 4096 Bytes -> Algo RING proto LL channel{Lo..Hi}={0..3}", from a group's first
 * member. */
void rs_log_hear_algorithm(struct rs_log_process *process, struct rs_slice text)
{
	struct rs_slice algorithm = rs_log_word_after(text, " Algo ");
	struct rs_slice protocol = rs_log_word_after(text, " proto ");
	struct rs_slice range = rs_log_word_after(text, "}=");
	unsigned kind = rs_kind_of_nccl_function(function_in(text));

	RS_EACH(gpu, process->gpus) {
		struct rs_op *op = kind && range.length ? op_awaiting_algorithm(gpu, kind) : NULL;
		if (!op)
			continue;
		struct rs_call call = *rs_op_call(gpu, op);
		call.algorithm =
			rs_pool_add(process->model->strings, algorithm.at, algorithm.length);
		call.protocol = rs_pool_add(process->model->strings, protocol.at, protocol.length);
		call.channels = (uint8_t)(rs_log_number_after(range, "..", UINT64_MAX) + 1 -
					  rs_log_number_after(range, "{", 0));
		op->call = rs_rank_add_call(gpu, &call);
		return;
	}
}
