/* The callbacks that NCCL's own threads make, each as untidy as the level allows. */
#include <string.h>
#include <unistd.h>

#include "chaos.h"

static void *passed_around[256]; /* between threads */

static void *as_pointer(uint64_t bits)
{
	void *pointer;

	memcpy((void *)&pointer, &bits, sizeof bits);
	return pointer;
}

static uint64_t random_bits(struct chaos_actor *actor)
{
	return (uint64_t)jrand48(actor->seed) << 32 ^ (uint64_t)jrand48(actor->seed);
}

/* Half of them grow very old. */
static void remember(struct chaos_actor *actor, void *handle)
{
	unsigned place = chaos_below(actor, 64);

	if (place < 32 || !actor->old_handles[place])
		actor->old_handles[place] = handle;
	if (actor->level == CHAOS_FORGED)
		__atomic_store_n(&passed_around[chaos_below(actor, 256)], handle, __ATOMIC_RELAXED);
}

static void shuffle(struct chaos_actor *actor, int *order, int count)
{
	for (int i = 0; i < count; i++) {
		unsigned other = chaos_below(actor, (unsigned)i + 1);
		order[i] = i;
		order[i] = order[other];
		order[other] = i;
	}
}

/* How many times an end is reported. */
static unsigned repeats(struct chaos_actor *actor)
{
	return chaos_breaks(actor, 50) ? 0 : 1 + !chaos_below(actor, 4);
}

static uint64_t gpu_time(struct chaos_actor *actor)
{
	uint64_t now = (uint64_t)fake_now_ns();
	const uint64_t wrong[] = { 0, now - 100000, now - 5000000000, random_bits(actor),
				   UINT64_MAX };

	return chaos_breaks(actor, 100) ? wrong[chaos_below(actor, 5)] : now;
}

/* A transfer that this process's proxy carries for another, whose pointers mean nothing here. */
static void carry_foreign(void *context, void *parent)
{
	struct fake_comm foreign = { .context = context };
	struct fake_event event = { FAKE_PROXY_OP, parent, .pid = getpid() + 1, .steps = 1 };
	void *transfer = fake_start(&foreign, &event);

	fake_step(&foreign, transfer, 0);
	fake_stop(transfer);
}

static void try_handle(struct chaos_actor *actor, const struct fake_comm *comm, void *handle)
{
	fake_state(handle, FAKE_KERNEL_STOP, gpu_time(actor));
	fake_state(handle, (int)chaos_below(actor, 40), random_bits(actor));
	fake_step(comm, handle, 1);
	fake_stop(handle);
}

static void try_as_parent(struct chaos_actor *actor, const struct fake_comm *comm, void *handle)
{
	if (actor->polls_gpu)
		fake_run(comm, handle, 1, true);
	else
		try_handle(actor, comm, fake_begin_transfer(comm, handle, 0));
}

/* Another process with the same salt hands out numbers just like ours. */
static void forge(struct chaos_actor *actor)
{
	void *known = __atomic_load_n(&passed_around[chaos_below(actor, 256)], __ATOMIC_RELAXED);
	uint64_t bits = (uintptr_t)known + chaos_below(actor, 64) - 16;
	struct fake_comm neighbour = *actor->comm;

	if (!chaos_below(actor, 4))
		bits ^= random_bits(actor) & (uint64_t)0xfffff << 32;
	neighbour.context =
		as_pointer((uintptr_t)neighbour.context + chaos_below(actor, 2) * 0x100000001);
	try_handle(actor, &neighbour, as_pointer(bits));
	try_as_parent(actor, &neighbour, as_pointer(bits));
}

/* Callbacks that belong to no operation in flight. */
static void make_noise(struct chaos_actor *actor, void *live_task)
{
	void *made_up = as_pointer(random_bits(actor) & ~((uint64_t)0xf << 48));
	void *old = actor->old_handles[chaos_below(actor, 64)];

	carry_foreign(made_up, made_up);
	carry_foreign(actor->comm->context, live_task); /* twin processes have equal handles */
	try_handle(actor, actor->comm, made_up);
	try_as_parent(actor, actor->comm, made_up);
	try_handle(actor, actor->comm, old);
	fake_stop(live_task);
	if (actor->level >= CHAOS_BROKEN) {
		try_as_parent(actor, actor->comm, old);
		remember(actor, live_task);
	}
	if (actor->level == CHAOS_FORGED)
		forge(actor);
}

void chaos_begin_transfers(struct chaos_actor *actor, struct chaos_task *task)
{
	for (int i = 0; task->has_transfers && i < task->channels; i++) {
		if (chaos_breaks(actor, 50))
			fake_begin_transfer(actor->comm, task->handle, i);
		task->transfers[i] = fake_begin_transfer(actor->comm, task->handle, i);
	}
}

void chaos_end_transfers(struct chaos_actor *actor, const struct chaos_task *task)
{
	int order[CHAOS_MOST_CHANNELS];

	shuffle(actor, order, task->channels);
	for (int i = 0; task->has_transfers && i < task->channels; i++) {
		void *transfer = task->transfers[order[i]];
		fake_step(actor->comm, transfer, (int)chaos_below(actor, 20));
		for (unsigned left = repeats(actor); left; left--)
			fake_stop(transfer);
		fake_step(actor->comm, transfer, 0);
		remember(actor, transfer);
	}
	make_noise(actor, task->handle);
}

void chaos_run_kernel(struct chaos_actor *actor, const struct chaos_task *task)
{
	struct fake_event event = { FAKE_KERNEL, task->handle };
	void *kernels[CHAOS_MOST_CHANNELS] = { 0 };
	int order[CHAOS_MOST_CHANNELS];

	shuffle(actor, order, task->channels);
	for (int i = 0; i < task->channels; i++) {
		event.channel = chaos_breaks(actor, 100) ? (int)chaos_below(actor, 256) : order[i];
		event.gpu_ns = gpu_time(actor);
		if (chaos_breaks(actor, 50))
			fake_start(actor->comm, &event);
		kernels[order[i]] = fake_start(actor->comm, &event);
	}
	for (int i = 0; i < task->channels; i++) {
		for (unsigned left = repeats(actor); left; left--) {
			fake_state(kernels[i], FAKE_KERNEL_STOP, gpu_time(actor));
			fake_stop(kernels[i]);
		}
		remember(actor, kernels[i]);
	}
	make_noise(actor, task->handle);
}
