/* A rank's operations and steps, from its calls and spans. */
#include "format/members.h"
#include "import/kineto/trace.h"
#include "import/numbering.h"
#include "import/torch_names.h"

struct filling {
	const struct rs_kineto_trace *trace;
	struct rs_kineto_rank *rank;
	const char *nccl, *gloo;
	struct rs_map memberships; /* by what a call says of its group: the index, plus one */
	struct rs_map ops;         /* by the start and stream of its kernel: likewise */
};

/* PyTorch copies the parameters to the kernel, which is all that a trace of the GPU alone has. */
static const struct rs_kineto_account *parameters_of(const struct rs_kineto_call *call)
{
	if (call->parameters)
		return call->parameters;
	return call->kernel && call->kernel->collective ? call->kernel : NULL;
}

static const char *backend_of(const struct filling *filling, const struct rs_kineto_call *call)
{
	if (call->work)
		return call->work->name[0] == 'g' ? filling->gloo : filling->nccl;
	if (call->kernel || call->parameters)
		return filling->nccl;
	const char *backend = filling->trace->backend;
	return !backend || strstr(backend, "gloo") || strcmp(backend, "undefined") == 0
		       ? filling->gloo
		       : backend;
}

static uint32_t membership_of(struct filling *filling, const struct rs_kineto_call *call)
{
	const struct rs_kineto_account *told = parameters_of(call);
	const char *backend = backend_of(filling, call);
	uint64_t key = (uintptr_t)backend;

	if (told)
		key = rs_hash_mix(rs_hash_mix(rs_hash_mix(key, (uintptr_t)told->group.name),
					      (uintptr_t)told->group.ranks),
				  (uint64_t)told->group.size);
	uint64_t *known = rs_map_at(&filling->memberships, key);
	if (!*known)
		*known = 1 + rs_kineto_join(filling->trace, filling->rank,
					    told ? &told->group : NULL, backend);
	return (uint32_t)*known - 1;
}

static unsigned dtype_of(const struct rs_kineto_call *call)
{
	const struct rs_kineto_account *accounts[] = { parameters_of(call), call->work,
						       call->outer };

	for (size_t i = 0; i < RS_COUNT_OF(accounts); i++)
		if (accounts[i] && accounts[i]->dtype)
			return accounts[i]->dtype;
	return RS_DTYPE_UNKNOWN;
}

static int64_t whole_of(int64_t share, int32_t members)
{
	return share < 0 || !members || share > RS_KINETO_MOST_ELEMENTS / members ? -1
										  : share * members;
}

/* The work's shapes are those of the inputs, and an operator's first argument is its output. */
static int64_t elements_of(const struct rs_kineto_call *call, int32_t members)
{
	const struct rs_kineto_account *told = parameters_of(call), *outer = call->outer;
	int64_t input = call->work ? call->work->all_elements : -1;
	int64_t output = outer && outer->role == RS_KINETO_OPERATOR &&
					 (outer->dtype || outer->first_elements > 1)
				 ? outer->first_elements
				 : -1;

	if (told && told->elements_in >= 0)
		return call->kind == RS_ALL_TO_ALL ? told->elements_in
						   : RS_MAX(told->elements_in, told->elements_out);
	switch (call->kind) {
	case RS_ALL_GATHER:
		return output >= 0 && outer->dtype ? output : whole_of(input, members);
	case RS_GATHER:
		return whole_of(input, members);
	case RS_REDUCE_SCATTER:
		if (call->work && rs_kind_of_torch_name(call->work->name) == call->kind &&
		    input >= 0)
			return input;
		return whole_of(output, members);
	case RS_SCATTER:
		return output >= 0 ? whole_of(output, members) : input;
	default:
		return input >= 0 ? input : output;
	}
}

static uint64_t bytes_of(const struct rs_kineto_call *call, int32_t members)
{
	int64_t elements = elements_of(call, members);
	unsigned dtype = dtype_of(call);

	if (call->kind == RS_BARRIER)
		return 0;
	return elements < 0 || !dtype ? RS_NO_BYTES : (uint64_t)elements * rs_dtype_bytes(dtype);
}

static int32_t peer_of(const struct rs_kineto_call *call, const struct rs_membership *membership)
{
	const struct rs_kineto_account *told = parameters_of(call);
	int32_t peer = told ? told->named_rank : -1;

	if (!rs_kind_has_peer(call->kind))
		return -1;
	if (peer < 0 && told)
		peer = rs_members_find(membership->members, told->global_peer);
	/* As in "nccl:send 0->1" and "nccl:recv 1<-0". */
	if (peer < 0 && call->work)
		peer = rs_kineto_number_after(call->work->name, call->kind == RS_SEND ? "->" : "<");
	if (peer < 0 && call->outer && call->outer->role == RS_KINETO_OPERATOR &&
	    !strstr(call->outer->name, "any_source"))
		peer = call->outer->first_scalar;
	return peer < membership->size ? peer : -1;
}

static uint64_t kernel_key(int64_t start_ns, uint32_t stream)
{
	return rs_hash_mix((uint64_t)start_ns, stream);
}

static void add_op(struct filling *filling, const struct rs_kineto_call *call, const char *site)
{
	struct rs_rank *rank = &filling->rank->rank;
	uint32_t index = membership_of(filling, call);
	struct rs_membership *membership = &rank->memberships.items[index];
	const struct rs_kineto_account *kernel = call->kernel, *told = parameters_of(call);
	struct rs_call shape = {
		.site = site,
		.membership = index,
		.peer = peer_of(call, membership),
		.stream = kernel ? RS_MAX(kernel->track, 1) : 0,
		.kind = call->kind,
		.dtype = (uint8_t)(call->kind == RS_BARRIER ? 0 : dtype_of(call)),
		.channels = kernel ? kernel->blocks : 0,
		.replayed = call->is_replayed,
	};
	bool is_timed = call->start_ns != RS_NO_TIME;

	filling->rank->places[rank->ops.count] =
		(struct rs_kineto_place){ -1, told && !rs_kind_is_p2p(call->kind) ? told->seq : -1,
					  call->precedes_trace };
	*RS_PUSH(rank->ops) = (struct rs_op){
		.enqueue_ns = call->enqueue_ns,
		.start_ns = call->start_ns,
		.end_ns = call->end_ns,
		.bytes = bytes_of(call, membership->size),
		.call = rs_rank_add_call(rank, &shape),
		.state = is_timed ? RS_DONE : RS_UNVERIFIED,
		.source = kernel     ? RS_SOURCE_KERNEL
			  : is_timed ? RS_SOURCE_HOST
				     : RS_SOURCE_NONE,
	};
	if (kernel) {
		membership->device = kernel->device;
		*rs_map_at(&filling->ops, kernel_key(kernel->start_ns, kernel->track)) =
			rank->ops.count;
	}
}

static void tie_kernels_to_ops(const struct filling *filling)
{
	RS_EACH(span, filling->rank->rank.spans) {
		const uint64_t *op = span->kind == RS_SPAN_COMM_KERNEL
					     ? rs_map_find(&filling->ops,
							   kernel_key(span->start_ns, span->track))
					     : NULL;
		span->op = op ? (uint32_t)*op - 1 : RS_NONE;
	}
}

static void place_in_steps(struct rs_kineto_rank *rank)
{
	size_t next = 0;

	rank->first_step = -1;
	RS_EACH(span, rank->rank.spans) {
		if (span->kind != RS_SPAN_STEP)
			continue;
		rank->first_step = rank->first_step < 0 ? (int64_t)span->value : rank->first_step;
		for (; next < rank->rank.ops.count &&
		       (rank->places[next].is_unmatched ||
			rs_op_issued_ns(&rank->rank.ops.items[next]) < span->end_ns);
		     next++)
			rank->places[next].step = (int64_t)span->value;
	}
}

/* Where the script never calls the profiler's step(), a step ends as its first optimizer's does. */
static void add_optimizer_steps(struct rs_rank *rank)
{
	const char *optimizer = NULL;
	int64_t start_ns = rank->began_ns;
	uint64_t number = 0;

	for (size_t i = 0, count = rank->spans.count; i < count; i++) {
		struct rs_span step = rank->spans.items[i];
		if (!optimizer && step.kind == RS_SPAN_RANGE &&
		    strncmp(step.name, "Optimizer.step#", strlen("Optimizer.step#")) == 0)
			optimizer = step.name;
		if (!optimizer || step.name != optimizer || step.start_ns < start_ns)
			continue;
		step.kind = RS_SPAN_STEP;
		step.name = NULL;
		step.value = number++;
		step.start_ns = start_ns;
		start_ns = step.end_ns;
		*RS_PUSH(rank->spans) = step;
	}
}

static void move_time(int64_t *ns, int64_t base_ns)
{
	if (*ns != RS_NO_TIME)
		*ns = RS_MIN(*ns, RS_KINETO_LATEST_NS - base_ns) + base_ns;
}

static void count_from_1970(struct rs_rank *rank, int64_t base_ns)
{
	/* Tools that rewrite a trace may add the base to its times and leave it in the header. */
	if (rank->began_ns >= base_ns / 2)
		base_ns = 0;
	move_time(&rank->began_ns, base_ns);
	RS_EACH(op, rank->ops) {
		move_time(&op->enqueue_ns, base_ns);
		move_time(&op->start_ns, base_ns);
		move_time(&op->end_ns, base_ns);
	}
	RS_EACH(span, rank->spans) {
		move_time(&span->start_ns, base_ns);
		move_time(&span->end_ns, base_ns);
	}
}

static void take_spans(struct rs_rank *rank, struct rs_kineto_process *process)
{
	rank->spans.items = process->spans.items;
	rank->spans.count = process->spans.count;
	rank->spans.capacity = process->spans.capacity;
	process->spans.items = NULL;
	rs_rank_sort_spans(rank);
	if (rank->spans.count)
		rank->began_ns = rank->spans.items[0].start_ns;
	if (rank->ops.count &&
	    (!rank->spans.count || rs_op_issued_ns(rank->ops.items) < rank->began_ns))
		rank->began_ns = rs_op_issued_ns(rank->ops.items);
}

void rs_kineto_fill_rank(const struct rs_kineto_trace *trace, struct rs_kineto_process *process,
			 struct rs_kineto_rank *rank)
{
	struct rs_model *model = trace->input->model;
	struct filling filling = { trace, rank, rs_model_string(model, "nccl"),
				   rs_model_string(model, "gloo") };
	struct rs_kineto_calls calls = { 0 };

	rs_kineto_find_calls(process, &calls);
	if (rank->rank.rank < 0)
		rank->rank.rank = rs_kineto_implied_rank(trace, &calls);
	if (rank->rank.rank < 0)
		rank->rank.rank = rs_rank_named_in(trace->input->path);
	const char **sites = rs_kineto_find_sites(model, process, &calls);
	rank->places = RS_NEW(struct rs_kineto_place, calls.count);
	for (size_t i = 0; i < calls.count; i++)
		add_op(&filling, &calls.items[i], sites[i]);
	take_spans(&rank->rank, process);
	tie_kernels_to_ops(&filling);
	place_in_steps(rank);
	if (rank->first_step < 0)
		add_optimizer_steps(&rank->rank);
	count_from_1970(&rank->rank, trace->base_ns);
	free((void *)sites);
	RS_CLEAR(calls);
	rs_map_fini(&filling.memberships);
	rs_map_fini(&filling.ops);
	rs_map_fini(&rank->membership_numbers);
}
