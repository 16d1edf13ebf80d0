/* A process that drives several GPUs is a member of one group several times: a rank for each. */
#include <string.h>

#include "import/native/process.h"

#define COPY_ARRAY(to, from)                                                                       \
	RS_EACH(item, from)                                                                        \
	*RS_PUSH(to) = *item

/* A communicator that only carried a framework's group is not shown beside it. */
static bool is_shown(const struct rs_process *process, size_t membership)
{
	return process->groups.items[membership].has_ops ||
	       process->groups.items[membership].served == RS_NONE;
}

/* Numbers each membership by how many of the same group have a lower index. Returns the parts. */
static uint32_t number_by_index(const struct rs_process *process, uint32_t *parts)
{
	const struct rs_membership *memberships = process->rank.memberships.items;
	size_t count = process->rank.memberships.count;
	size_t *previous = RS_NEW(size_t, count); /* of the same group, plus one */
	struct rs_map latest = { 0 };
	uint32_t part_count = 1;

	for (size_t i = 0; i < count; i++) {
		uint64_t *last = rs_map_at(&latest, memberships[i].key);
		previous[i] = *last;
		*last = i + 1;
		for (size_t other = previous[i]; other; other = previous[other - 1]) {
			size_t later =
				memberships[i].index > memberships[other - 1].index ? i : other - 1;
			parts[later]++;
			part_count = RS_MAX(part_count, 1 + parts[later]);
		}
	}
	rs_map_fini(&latest);
	free(previous);
	return part_count;
}

static uint32_t assign_parts(const struct rs_process *process, uint32_t *parts)
{
	uint32_t count = number_by_index(process, parts);
	struct rs_map devices = { 0 };
	bool knows_devices = count > 1;

	RS_EACH(membership, process->rank.memberships)
		if (knows_devices) {
			knows_devices = membership->device >= 0;
			rs_map_number(&devices, (uint64_t)membership->device);
		}
	if (knows_devices && devices.count >= count) {
		count = (uint32_t)devices.count;
		for (size_t i = 0; i < process->rank.memberships.count; i++)
			parts[i] = (uint32_t)rs_map_number(
				&devices, (uint64_t)process->rank.memberships.items[i].device);
	}
	rs_map_fini(&devices);
	return count;
}

/* The part's memberships and calls. Fills in where each call of the whole went, or RS_NONE. */
static void take_calls(const struct rs_process *process, const uint32_t *parts, uint32_t number,
		       struct rs_rank *part, uint32_t *calls)
{
	const struct rs_rank *whole = &process->rank;
	uint32_t *places = RS_NEW(uint32_t, whole->memberships.count);

	for (size_t i = 0; i < whole->memberships.count; i++) {
		places[i] = parts[i] == number && is_shown(process, i)
				    ? (uint32_t)part->memberships.count
				    : RS_NONE;
		if (places[i] != RS_NONE)
			*RS_PUSH(part->memberships) = whole->memberships.items[i];
	}
	for (size_t i = 0; i < whole->calls.count; i++) {
		struct rs_call call = whole->calls.items[i];
		call.membership = places[call.membership];
		calls[i] = call.membership == RS_NONE ? RS_NONE : (uint32_t)part->calls.count;
		if (calls[i] != RS_NONE)
			*RS_PUSH(part->calls) = call;
	}
	free(places);
}

static bool span_belongs(const struct rs_span *span, const struct rs_rank *part, uint32_t number)
{
	bool is_on_gpu = span->kind == RS_SPAN_KERNEL || span->kind == RS_SPAN_COMM_KERNEL ||
			 span->kind == RS_SPAN_COPY || span->kind == RS_SPAN_DEVICE;

	if (is_on_gpu && part->memberships.count && part->memberships.items[0].device >= 0)
		return span->detail == part->memberships.items[0].device;
	return span->kind == RS_SPAN_STEP || number == 0;
}

static void take_entries(const struct rs_rank *whole, const uint32_t *calls, uint32_t number,
			 struct rs_rank *part)
{
	uint32_t *ops = RS_NEW(uint32_t, whole->ops.count);

	for (size_t i = 0; i < whole->ops.count; i++) {
		struct rs_op op = whole->ops.items[i];
		ops[i] = calls[op.call] == RS_NONE ? RS_NONE : (uint32_t)part->ops.count;
		op.call = calls[op.call];
		if (ops[i] != RS_NONE)
			*RS_PUSH(part->ops) = op;
	}
	RS_EACH(span, whole->spans)
		if (span->op == RS_NONE ? span_belongs(span, part, number)
					: ops[span->op] != RS_NONE) {
			*RS_PUSH(part->spans) = *span;
			part->spans.items[part->spans.count - 1].op =
				span->op == RS_NONE ? RS_NONE : ops[span->op];
		}
	RS_EACH(link, whole->links)
		if (ops[link->op] != RS_NONE) {
			*RS_PUSH(part->links) = *link;
			part->links.items[part->links.count - 1].op = ops[link->op];
		}
	free(ops);
}

static const char *gpu_of(const struct rs_process *process, const struct rs_rank *part)
{
	RS_EACH(membership, part->memberships)
		RS_EACH(gpu, process->gpus)
			if (gpu->device == membership->device)
				return gpu->bus;
	return process->gpus.count == 1 ? process->gpus.items->bus : NULL;
}

#define FORGET(array) memset(&(array), 0, sizeof(array))

static void add_part(struct rs_process *process, const uint32_t *parts, uint32_t number,
		     uint32_t count)
{
	struct rs_rank *whole = &process->rank, part = *whole;
	uint32_t *calls = RS_NEW(uint32_t, whole->calls.count);

	FORGET(part.memberships), FORGET(part.calls), FORGET(part.call_numbers);
	FORGET(part.settings), FORGET(part.versions), FORGET(part.outline);
	COPY_ARRAY(part.outline, whole->outline);
	COPY_ARRAY(part.settings, whole->settings);
	COPY_ARRAY(part.versions, whole->versions);
	take_calls(process, parts, number, &part, calls);
	if (count == 1) {
		FORGET(whole->ops), FORGET(whole->spans), FORGET(whole->links),
			FORGET(whole->samples);
	} else {
		FORGET(part.ops), FORGET(part.spans), FORGET(part.links);
		take_entries(whole, calls, number, &part);
		part.samples = rs_samples_copy(&whole->samples);
		part.rank = -1; /* the launcher's number is the process's */
		part.world_size = 0;
	}
	part.samples.gpu = gpu_of(process, &part);
	if (number)
		FORGET(part.lost);
	/* Which GPU an unread operation ran on is unknown. */
	part.unread_ops = (whole->unread_ops + count - 1 - number) / count;
	rs_model_add_rank(process->model, &part);
	free(calls);
}

void rs_process_add_ranks(struct rs_process *process)
{
	uint32_t *parts = RS_NEW(uint32_t, process->rank.memberships.count);
	uint32_t count = assign_parts(process, parts);

	for (uint32_t number = 0; number < count; number++)
		add_part(process, parts, number, count);
	free(parts);
}
