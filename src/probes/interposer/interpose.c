/* The recorder's end of the interposer: what is done before and after each of NCCL's functions. */
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "probes/interposer/arguments.h"
#include "probes/interposer/streams.h"
#include "probes/nccl/policy.h"
#include "probes/nccl/streams.h"

#define MOST_DEVICES 1024 /* bounds the work that a wild count can cause */

struct thread {
	const void *outer_call; /* its frame, while NCCL runs */
	unsigned group_depth;
	int jobs_errno;
	bool is_watched;
	struct rs_interposer_batch batch;
};

static _Thread_local struct thread this_thread;
static pthread_key_t exit_key;
static bool has_exit_key;

static void free_thread(void *argument)
{
	struct thread *thread = argument;

	free(thread->batch.tasks);
	*thread = (struct thread){ 0 };
}

static void create_exit_key(void)
{
	has_exit_key = !pthread_key_create(&exit_key, free_thread);
}

static void watch_exit(struct thread *thread)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, create_exit_key);
	if (has_exit_key)
		pthread_setspecific(exit_key, thread);
	thread->is_watched = true;
}

static int forward(struct thread *thread, const struct rs_interposer_request *request)
{
	errno = thread->jobs_errno;
	int result = request->forward(request);
	thread->jobs_errno = errno;
	return result;
}

static int launch(struct thread *thread, const struct rs_interposer_request *request)
{
	rs_interposer_batch_begin(&thread->batch);
	int result = forward(thread, request);
	rs_interposer_batch_finish(&thread->batch, result);
	return result;
}

static rs_ref find_launching(int32_t rank, const struct rs_nccl_task *task)
{
	return rs_interposer_batch_find(&this_thread.batch, rank, task);
}

/* The plugin records this call, and cannot see which handle it is on, or whether it blocks. */
static int forward_to_plugin(struct thread *thread, const struct rs_interposer_request *request)
{
	rs_called_nccl_handle = rs_interposer_handle_of(request);
	int result = forward(thread, request);
	rs_called_nccl_handle = NULL;
	if (!thread->group_depth &&
	    (result == RS_INTERPOSER_SUCCESS || result == RS_INTERPOSER_IN_PROGRESS))
		rs_streams_note_return(result == RS_INTERPOSER_SUCCESS);
	return result;
}

static int communicate(struct thread *thread, const struct rs_interposer_request *request)
{
	struct rs_interposer_task task;

	if (!rs_interposer_read_task(request, &task))
		return forward_to_plugin(thread, request);
	if (!thread->is_watched)
		watch_exit(thread);
	rs_interposer_batch_add(&thread->batch, &task);
	return thread->group_depth ? forward(thread, request) : launch(thread, request);
}

static int end_group(struct thread *thread, const struct rs_interposer_request *request)
{
	if (!thread->group_depth || --thread->group_depth)
		return forward(thread, request);
	if (request->function == RS_INTERPOSER_ncclGroupSimulateEnd)
		rs_interposer_batch_drop(&thread->batch);
	int result = launch(thread, request);
	rs_interposer_comms_conclude(thread, result);
	return result;
}

static int make_comms(struct thread *thread, const struct rs_interposer_request *request)
{
	struct rs_interposer_comm known;

	RS_RELEASE(rs_nccl_policy.find_interposed, find_launching);
	for (int32_t i = 0; i < MOST_DEVICES && rs_interposer_read_comm(request, i, &known); i++) {
		known.maker = thread;
		rs_interposer_comm_add(&known);
	}
	int result = forward(thread, request);
	if (!thread->group_depth)
		rs_interposer_comms_conclude(thread, result);
	return result;
}

/* An abort ends the communicator's kernels, which must not be recorded as finished. */
static void cut_short(const void *handle)
{
	struct rs_interposer_comm *comm = rs_interposer_comm_find(handle);

	if (comm)
		rs_witness_abort(RS_ACQUIRE(comm->witness));
	else
		rs_comm_abort(handle);
}

static int end_comm(struct thread *thread, const struct rs_interposer_request *request)
{
	struct rs_interposer_comm *comm = rs_interposer_comm_find(request->words[0]);

	if (!comm)
		return forward(thread, request);
	RS_STORE(comm->handle, NULL); /* its address is free for another from now on */
	int result = forward(thread, request);
	rs_interposer_comm_remove(comm);
	return result;
}

/* A communicator that does not block is ready, or has launched, when this first says so. */
static int get_async_error(struct thread *thread, const struct rs_interposer_request *request)
{
	struct rs_interposer_comm *comm = rs_interposer_comm_find(request->words[0]);
	/* A watchdog's answer may be older than another thread's launch. */
	bool was_deferred = comm && RS_ACQUIRE(comm->deferred);
	const int *state = request->words[1];
	int result = forward(thread, request);

	if (result != RS_INTERPOSER_SUCCESS || !comm || !state)
		return result;
	if (*state == RS_INTERPOSER_SUCCESS)
		rs_interposer_comm_note_idle(comm);
	if (was_deferred)
		rs_interposer_end_deferred_launch(comm, *state);
	return result;
}

static int dispatch(struct thread *thread, const struct rs_interposer_request *request)
{
	if (rs_interposer_aborts(request))
		cut_short(request->words[0]);
	switch (request->function) {
	case RS_INTERPOSER_ncclCommInitRank:
	case RS_INTERPOSER_ncclCommInitRankConfig:
	case RS_INTERPOSER_ncclCommInitRankScalable:
	case RS_INTERPOSER_ncclCommInitAll:
	case RS_INTERPOSER_ncclCommSplit:
	case RS_INTERPOSER_ncclCommShrink:
	case RS_INTERPOSER_ncclCommGrow:
		return make_comms(thread, request);
	case RS_INTERPOSER_ncclCommDestroy:
	case RS_INTERPOSER_ncclCommAbort:
		return end_comm(thread, request);
	case RS_INTERPOSER_ncclCommRevoke:
		return forward(thread, request);
	case RS_INTERPOSER_ncclCommGetAsyncError:
		return get_async_error(thread, request);
	case RS_INTERPOSER_ncclGroupStart:
		thread->group_depth++;
		return forward(thread, request);
	case RS_INTERPOSER_ncclGroupEnd:
	case RS_INTERPOSER_ncclGroupSimulateEnd:
		return end_group(thread, request);
	default:
		return communicate(thread, request);
	}
}

__attribute__((visibility("default"))) rs_interposer_handler ringside_private_interpose;

int ringside_private_interpose(const struct rs_interposer_request *request)
{
	struct thread *thread = &this_thread;

	/* NCCL calls its own interface too. Frames tell, even after an exception has passed us. */
	if ((uintptr_t)request < (uintptr_t)thread->outer_call)
		return request->forward(request);
	thread->jobs_errno = errno;
	if (thread->outer_call && !thread->group_depth)
		rs_interposer_batch_finish(&thread->batch, RS_INTERPOSER_INVALID_USAGE);
	thread->outer_call = request;
	int result = dispatch(thread, request);
	thread->outer_call = NULL;
	errno = thread->jobs_errno;
	return result;
}
