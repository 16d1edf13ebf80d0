#include "probes/interposer/comm.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

#include "probes/interposer/request.h"
#include "probes/nccl/policy.h"
#include "probes/witness/driver.h"
#include "recorder/warn.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct rs_interposer_comm *comms; /* only ever grows, so it is walked without the lock */
static unsigned unmade_count;            /* of those with a place and no handle */

#define EACH_COMM(comm)                                                                            \
	for (struct rs_interposer_comm *comm = RS_ACQUIRE(comms); comm; comm = comm->next)

static struct rs_interposer_comm *take_locked(void)
{
	EACH_COMM(comm)
		if (!comm->is_used)
			return comm;
	struct rs_interposer_comm *comm = calloc(1, sizeof *comm);
	if (comm) {
		comm->next = comms;
		RS_RELEASE(comms, comm);
	}
	return comm;
}

/* While this count is above zero, the plugin leaves new communicators to the interposer. */
static void count_interposed_init(const struct rs_interposer_comm *comm, int change)
{
	if (!comm->library.may_use_plugin)
		__atomic_add_fetch(&rs_nccl_policy.interposed_inits, change, __ATOMIC_RELEASE);
}

void rs_interposer_comm_add(const struct rs_interposer_comm *known)
{
	pthread_mutex_lock(&lock);
	struct rs_interposer_comm *comm = take_locked();
	if (comm) {
		struct rs_interposer_comm fresh = *known;
		fresh.next = comm->next;
		fresh.is_used = true;
		*comm = fresh;
		RS_BUMP(unmade_count, 1);
		count_interposed_init(comm, 1);
	} else {
		rs_count_loss(RS_LOST_NAMES, 1);
	}
	pthread_mutex_unlock(&lock);
}

static void set_handle_locked(struct rs_interposer_comm *comm, void *handle)
{
	if (comm->place)
		RS_BUMP(unmade_count, -1);
	comm->place = NULL;
	RS_RELEASE(comm->handle, handle);
}

static void forget_locked(struct rs_interposer_comm *comm)
{
	if (comm->is_used && !comm->is_open)
		count_interposed_init(comm, -1);
	set_handle_locked(comm, NULL);
	RS_STORE(comm->is_open, false);
	comm->is_used = false;
}

static void ask(int (*getter)(void *, int *), void *handle, int32_t *answer)
{
	if (*answer < 0 && (!getter || getter(handle, answer)))
		*answer = -1;
}

static void open_witness(struct rs_interposer_comm *comm)
{
	if (!rs_driver_find()) {
		rs_warn(RS_TROUBLE_KERNEL_EVENTS,
			"GPU times are off: the interposer needs NVIDIA's driver for CUDA 11 or "
			"later (libcuda.so.1), and the job has not loaded one");
		return;
	}
	comm->context = rs_driver_context_of(comm->device);
	RS_RELEASE(comm->witness, rs_witness_open(comm->context));
}

/* The members of a grown communicator share no argument but its size. The plugin is told more. */
static uint64_t key_of_grown(const struct rs_interposer_comm *comm)
{
	uint64_t id = RS_LOAD(rs_nccl_policy.last_declined_id);

	return id ? id : (uint64_t)comm->size;
}

/* Only now is it certain whether NCCL has started the plugin. */
static void open_locked(struct rs_interposer_comm *comm)
{
	if (comm->is_open)
		return;
	if (!comm->handle || rs_interposer_library_is_ceded(&comm->library)) {
		forget_locked(comm);
		return;
	}
	ask(comm->library.get_size, comm->handle, &comm->size);
	ask(comm->library.get_rank, comm->handle, &comm->rank);
	ask(comm->library.get_device, comm->handle, &comm->device);
	comm->size = comm->size > 0 ? comm->size : 0;
	comm->key = comm->key ? comm->key : key_of_grown(comm);
	rs_interposer_library_introduce(&comm->library);
	struct rs_live_group *group =
		rs_group_open(&(struct rs_group_record){ .key = comm->key,
							 .size = comm->size,
							 .index = comm->rank,
							 .device = comm->device,
							 .backend = "nccl" });
	comm->group = group;
	if (!group) {
		forget_locked(comm);
		return;
	}
	open_witness(comm);
	count_interposed_init(comm, -1);
	RS_RELEASE(comm->is_open, true);
}

static void conclude_locked(struct rs_interposer_comm *comm, int result)
{
	comm->maker = NULL;
	if (result != RS_INTERPOSER_SUCCESS && result != RS_INTERPOSER_IN_PROGRESS) {
		forget_locked(comm);
		return;
	}
	/* A split that does not block writes its handle later, and may claim success before. */
	if (comm->parent && comm->place && !RS_ACQUIRE(*comm->place))
		return;
	if (comm->place)
		set_handle_locked(comm, *comm->place);
	if (result == RS_INTERPOSER_SUCCESS)
		open_locked(comm);
}

void rs_interposer_comms_conclude(const void *maker, int result)
{
	if (!RS_LOAD(unmade_count))
		return;
	pthread_mutex_lock(&lock);
	EACH_COMM(comm)
		if (comm->is_used && comm->maker == maker)
			conclude_locked(comm, result);
	pthread_mutex_unlock(&lock);
}

/* The caller's variable may be gone by now. Read through the kernel, that cannot crash. */
static void *peek(void **place)
{
	void *value = NULL;

	process_vm_readv(getpid(), &(struct iovec){ &value, sizeof value }, 1,
			 &(struct iovec){ place, sizeof value }, 1, 0);
	return value;
}

static struct rs_interposer_comm *find_made(const void *handle)
{
	EACH_COMM(comm)
		if (RS_ACQUIRE(comm->handle) == handle)
			return comm;
	return NULL;
}

/* Finds the handles of finished splits. A stale value is harmless, as it is only compared. */
static void collect_splits_locked(const struct rs_interposer_comm *parent, const void *wanted)
{
	EACH_COMM(comm) {
		if (!comm->place || comm->maker || !comm->parent)
			continue;
		void *handle = peek(comm->place);
		if (handle && (comm->parent == parent || handle == wanted) && !find_made(handle))
			set_handle_locked(comm, handle);
	}
}

void rs_interposer_comm_note_idle(struct rs_interposer_comm *comm)
{
	if (RS_ACQUIRE(comm->is_open) && !RS_LOAD(unmade_count))
		return;
	pthread_mutex_lock(&lock);
	collect_splits_locked(comm, NULL);
	open_locked(comm);
	pthread_mutex_unlock(&lock);
}

struct rs_interposer_comm *rs_interposer_comm_find(const void *handle)
{
	struct rs_interposer_comm *comm = handle ? find_made(handle) : NULL;

	if (comm || !handle || !RS_LOAD(unmade_count))
		return comm;
	pthread_mutex_lock(&lock);
	collect_splits_locked(NULL, handle);
	pthread_mutex_unlock(&lock);
	return find_made(handle);
}

struct rs_interposer_comm *rs_interposer_comm_use(const void *handle)
{
	struct rs_interposer_comm *comm = rs_interposer_comm_find(handle);

	if (comm && !RS_ACQUIRE(comm->is_open))
		rs_interposer_comm_note_idle(comm);
	return comm && RS_ACQUIRE(comm->is_open) ? comm : NULL;
}

void rs_interposer_comm_remove(struct rs_interposer_comm *comm)
{
	struct rs_launch *deferred = __atomic_exchange_n(&comm->deferred, NULL, __ATOMIC_ACQ_REL);

	if (deferred)
		rs_launch_submit(deferred);
	rs_witness_close(__atomic_exchange_n(&comm->witness, NULL, __ATOMIC_ACQ_REL));
	pthread_mutex_lock(&lock);
	if (comm->is_open)
		rs_group_close(comm->group);
	forget_locked(comm);
	pthread_mutex_unlock(&lock);
}

struct rs_live_group *rs_interposer_comm_served(const struct rs_interposer_comm *comm)
{
	return comm->served && RS_LOAD(comm->served->id) == comm->served_id ? comm->served : NULL;
}

void rs_interposer_comm_serve(struct rs_interposer_comm *comm, struct rs_live_group *group)
{
	if (rs_interposer_comm_served(comm) == group)
		return;
	comm->served = group;
	comm->served_id = RS_LOAD(group->id);
	rs_group_note(comm->group, RS_GROUP_SERVES, comm->served_id);
}

struct rs_live_group *rs_interposer_comm_group(const struct rs_interposer_comm *comm)
{
	struct rs_live_group *served = rs_interposer_comm_served(comm);

	return served && RS_LOAD(served->size) == comm->size ? served : comm->group;
}

/* A child cannot use its parent's communicators, and their groups are in the parent's catalog. */
static void in_forked_child(void)
{
	lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	EACH_COMM(comm)
		forget_locked(comm);
	unmade_count = 0;
}

__attribute__((constructor)) static void watch_forks(void)
{
	pthread_atfork(NULL, NULL, in_forked_child);
}
