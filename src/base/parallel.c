#include "base/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "base/memory.h"

enum {
	MOST_THREADS = 64
};

struct loop {
	void (*work)(void *context, size_t index);
	void *context;
	size_t count;
	atomic_size_t next;
};

static unsigned most_threads = MOST_THREADS;

void rs_parallel_limit(unsigned threads)
{
	most_threads = RS_MIN(threads, MOST_THREADS);
}

unsigned rs_core_count(void)
{
	cpu_set_t cores;

	if (sched_getaffinity(0, sizeof cores, &cores))
		return 1;
	return RS_MIN((unsigned)CPU_COUNT(&cores), most_threads);
}

static void *take_turns(void *argument)
{
	struct loop *loop = argument;

	for (size_t index; (index = atomic_fetch_add(&loop->next, 1)) < loop->count;)
		loop->work(loop->context, index);
	return NULL;
}

void rs_parallel_for(size_t count, void (*work)(void *context, size_t index), void *context)
{
	struct loop loop = { .work = work, .context = context, .count = count };
	pthread_t threads[MOST_THREADS];
	size_t wanted = RS_MIN(count, rs_core_count()), started = 0;

	while (started + 1 < wanted && !pthread_create(&threads[started], NULL, take_turns, &loop))
		started++;
	take_turns(&loop);
	while (started)
		pthread_join(threads[--started], NULL);
}
