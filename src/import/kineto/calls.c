/*
 * One call from the events that tell of it. On the calling thread they nest: c10d's operator, the
 * parameters, then NCCL's work, and within that the launch of the kernel. Gloo's work runs on a
 * thread of its own, and only order, kind and size tie it to the call.
 */
#include "import/kineto/trace.h"
#include "import/torch_names.h"

enum {
	MOST_LOOKED_AT = 1024 /* of the calls that may still await their work or kernel */
};

static int compare_accounts(const void *left, const void *right)
{
	const struct rs_kineto_account *a = left, *b = right;

	if (a->start_ns != b->start_ns)
		return RS_COMPARE(a->start_ns, b->start_ns);
	return a->role != b->role ? RS_COMPARE(a->role, b->role) : RS_COMPARE(b->end_ns, a->end_ns);
}

static unsigned kind_of(const struct rs_kineto_account *account)
{
	return rs_kind_of_torch_name(account->collective ? account->collective : account->name);
}

static bool is_gloo_work(const struct rs_kineto_account *account)
{
	return account->role == RS_KINETO_WORK && account->name[0] == 'g';
}

static struct rs_kineto_call *add_call(struct rs_kineto_calls *calls, unsigned kind)
{
	struct rs_kineto_call *call = RS_PUSH(*calls);

	*call = (struct rs_kineto_call){ .enqueue_ns = RS_NO_TIME,
					 .returned_ns = RS_NO_TIME,
					 .start_ns = RS_NO_TIME,
					 .end_ns = RS_NO_TIME,
					 .kind = (uint8_t)kind };
	return call;
}

static void cover(struct rs_kineto_call *call, const struct rs_kineto_account *account)
{
	if (call->start_ns == RS_NO_TIME)
		call->start_ns = account->start_ns;
	call->end_ns = RS_MAX(call->end_ns, account->end_ns);
}

/* Parameters are also recorded for waits and for making a group, and old ones say nothing. */
static bool tells_of_a_call(const struct rs_kineto_account *account)
{
	if (account->role == RS_KINETO_WORK)
		return !is_gloo_work(account);
	return account->role != RS_KINETO_COMM_KERNEL && kind_of(account) != RS_KIND_UNKNOWN;
}

static void nest_on_threads(const struct rs_kineto_process *process, struct rs_kineto_calls *calls)
{
	struct rs_map latest = { 0 }; /* by thread: its last call, from 1 */

	RS_EACH(account, process->accounts) {
		if (!tells_of_a_call(account))
			continue;
		uint64_t *last = rs_map_at(&latest, account->track);
		struct rs_kineto_call *call = *last ? &calls->items[*last - 1] : NULL;
		/* Work may end long after its call has returned, so nothing nests in it. */
		if (!call || call->outer->role == RS_KINETO_WORK ||
		    account->start_ns > call->returned_ns ||
		    (account->start_ns == call->returned_ns &&
		     account->role <= call->outer->role)) {
			call = add_call(calls, kind_of(account));
			call->outer = account;
			call->enqueue_ns = account->start_ns;
			call->returned_ns = account->end_ns;
			call->thread = account->track;
			*last = calls->count;
		}
		if (account->role == RS_KINETO_PARAMETERS && !call->parameters)
			call->parameters = account;
		if (account->role == RS_KINETO_WORK && !call->work)
			call->work = account;
	}
	rs_map_fini(&latest);
}

/* How many of the first `count` calls were made by then. */
static size_t count_made_by(const struct rs_kineto_calls *calls, size_t count, int64_t ns)
{
	size_t low = 0;

	while (low < count) {
		size_t middle = low + (count - low) / 2;
		if (calls->items[middle].enqueue_ns <= ns)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

static bool may_be_served_by(const struct rs_kineto_call *call,
			     const struct rs_kineto_account *work, unsigned kind)
{
	/* Gloo runs a reduce-scatter as an all-reduce. */
	if (call->kind != kind)
		return call->kind == RS_REDUCE_SCATTER && kind == RS_ALL_REDUCE;
	if (rs_kind_is_p2p(kind))
		return call->thread == work->track && work->start_ns <= call->returned_ns;
	/* Old traces give no shapes for a list of tensors, which then looks like one element. */
	return (kind != RS_ALL_REDUCE && kind != RS_BROADCAST) ||
	       call->outer->first_elements <= 1 || work->all_elements < 0 ||
	       call->outer->first_elements == work->all_elements;
}

static void attach_gloo_work(const struct rs_kineto_process *process, struct rs_kineto_calls *calls)
{
	size_t made = calls->count;

	RS_EACH(work, process->accounts) {
		if (!is_gloo_work(work))
			continue;
		unsigned kind = kind_of(work);
		size_t end = count_made_by(calls, made, work->start_ns);
		struct rs_kineto_call *call = NULL, *scattering = NULL;
		for (size_t i = end - RS_MIN(end, MOST_LOOKED_AT); i < end && !call; i++) {
			struct rs_kineto_call *other = &calls->items[i];
			if (!other->work && !other->kernel && may_be_served_by(other, work, kind))
				call = other;
			else if (other->work && other->kind == RS_REDUCE_SCATTER &&
				 is_gloo_work(other->work) && kind == RS_ALL_REDUCE)
				scattering = other;
		}
		/* A reduce-scatter of a list takes one all-reduce for each tensor. */
		call = call ? call : scattering ? scattering : add_call(calls, kind);
		call->work = call->work ? call->work : work;
		cover(call, work);
	}
}

struct launches {
	struct rs_map by_correlation; /* of communication kernels: the launch, from 1 */
	struct rs_map by_external_id; /* the call, from 1 */
	int64_t first_correlation;
};

static void index_launches(const struct rs_kineto_process *process,
			   const struct rs_kineto_calls *calls, struct launches *launches)
{
	*launches = (struct launches){ .first_correlation = -1 };
	RS_EACH(account, process->accounts)
		if (account->role == RS_KINETO_COMM_KERNEL && account->correlation >= 0)
			rs_map_at(&launches->by_correlation, (uint64_t)account->correlation);
	RS_EACH(launch, process->launches) {
		uint64_t *found =
			rs_map_find(&launches->by_correlation, (uint64_t)launch->correlation);
		if (found)
			*found = (uint64_t)(launch - process->launches.items) + 1;
		if (launches->first_correlation < 0 ||
		    launch->correlation < launches->first_correlation)
			launches->first_correlation = launch->correlation;
	}
	RS_EACH(call, *calls) {
		const struct rs_kineto_account *parts[] = { call->parameters, call->work };
		for (size_t i = 0; i < RS_COUNT_OF(parts); i++)
			if (parts[i] && parts[i]->external_id > 0)
				*rs_map_at(&launches->by_external_id,
					   (uint64_t)parts[i]->external_id) =
					(uint64_t)(call - calls->items) + 1;
	}
}

static void attach_kernel(struct rs_kineto_call *call, const struct rs_kineto_account *kernel)
{
	call->kernel = call->kernel ? call->kernel : kernel;
	call->kind = call->kind ? call->kind : (uint8_t)kind_of(kernel);
	cover(call, kernel);
}

/*
 * Gives the kernel to the call that launched it. A batch of sends and receives shares one kernel,
 * which is launched after they have all returned. False if there is neither.
 */
static bool attach_by_launch(struct rs_kineto_calls *calls, size_t made,
			     const struct rs_kineto_launch *launch,
			     const struct rs_kineto_account *kernel)
{
	size_t end = count_made_by(calls, made, launch->ns);
	struct rs_kineto_call *batch = NULL;
	bool is_batched = false, is_latest = true;

	for (size_t back = 1; back <= RS_MIN(end, MOST_LOOKED_AT); back++) {
		struct rs_kineto_call *call = &calls->items[end - back];
		if (call->thread != launch->thread)
			continue;
		bool is_within = is_latest && launch->ns <= call->returned_ns;
		is_latest = false;
		if (is_within && call->kind != RS_KIND_UNKNOWN) {
			attach_kernel(call, kernel);
			return true;
		}
		if (is_within) {
			batch = call;
		} else if (rs_kind_is_p2p(call->kind) && !call->kernel && !launch->is_of_graph &&
			   !(call->work && is_gloo_work(call->work))) {
			attach_kernel(call, kernel);
			is_batched = true;
		} else {
			break;
		}
	}
	if (batch && !is_batched)
		attach_kernel(batch, kernel);
	return batch || is_batched;
}

static void place_kernel(const struct rs_kineto_process *process, struct rs_kineto_calls *calls,
			 size_t made, const struct launches *launches,
			 const struct rs_kineto_account *kernel)
{
	const uint64_t *found =
		rs_map_find(&launches->by_correlation, (uint64_t)kernel->correlation);
	const struct rs_kineto_launch *launch =
		found && *found ? &process->launches.items[*found - 1] : NULL;

	if (launch && attach_by_launch(calls, made, launch, kernel))
		return;
	/* In old traces a kernel's external id only repeats its correlation. */
	found = rs_map_find(&launches->by_external_id, (uint64_t)kernel->external_id);
	if (found && kernel->external_id != kernel->correlation) {
		attach_kernel(&calls->items[*found - 1], kernel);
		return;
	}
	struct rs_kineto_call *call = add_call(calls, RS_KIND_UNKNOWN);
	attach_kernel(call, kernel);
	call->precedes_trace = !launch && kernel->correlation >= 0 &&
			       kernel->correlation < launches->first_correlation;
	if (launch) {
		call->enqueue_ns = launch->ns;
		call->thread = launch->thread;
		call->is_replayed = launch->is_of_graph;
	}
}

static int64_t issued_ns(const struct rs_kineto_call *call)
{
	return call->enqueue_ns != RS_NO_TIME ? call->enqueue_ns : call->start_ns;
}

static int compare_calls(const void *left, const void *right)
{
	const struct rs_kineto_call *a = left, *b = right;

	if (a->precedes_trace != b->precedes_trace)
		return RS_COMPARE(b->precedes_trace, a->precedes_trace);
	return issued_ns(a) != issued_ns(b) ? RS_COMPARE(issued_ns(a), issued_ns(b))
					    : RS_COMPARE(a->start_ns, b->start_ns);
}

void rs_kineto_find_calls(struct rs_kineto_process *process, struct rs_kineto_calls *calls)
{
	struct launches launches;
	size_t kept = 0;

	RS_SORT(process->accounts, compare_accounts);
	nest_on_threads(process, calls);
	size_t made = calls->count;
	index_launches(process, calls, &launches);
	attach_gloo_work(process, calls);
	RS_EACH(account, process->accounts)
		if (account->role == RS_KINETO_COMM_KERNEL)
			place_kernel(process, calls, made, &launches, account);
	/*
	 * A call that still has no kind and no time only marked the end of a batch, so it is
	 * dropped.
	 */
	RS_EACH(call, *calls)
		if (call->kind != RS_KIND_UNKNOWN || call->start_ns != RS_NO_TIME)
			calls->items[kept++] = *call;
	calls->count = kept;
	RS_SORT(*calls, compare_calls);
	rs_map_fini(&launches.by_correlation);
	rs_map_fini(&launches.by_external_id);
}
