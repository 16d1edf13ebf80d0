/* NCCL's threads overlap freely; run under the thread sanitizer, this shows that ours may too. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <ftw.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "fake_nccl.h"

enum {
	COMMS = 4,
	OPS = 4000,
	CHANNELS = 2,
	PROXY_STEPS = 2,
	SEND_WIRE = 9
};

extern const struct fake_plugin ncclProfiler_v5;

/* The application's thread hands each operation to the communicator's proxy thread. */
struct lane {
	struct fake_comm comm;
	int pipe[2];
};

static _Atomic int handles_given, errno_changes;
static char folder[] = "/tmp/ringside-threads-XXXXXX";

static void transfer(const struct fake_comm *comm, void *operation)
{
	struct fake_event event = { FAKE_PROXY_OP,        operation, .pid = getpid(),
				    .steps = PROXY_STEPS, .peer = 1, .sends = true };
	void *proxy = fake_start(comm, &event);

	for (int i = 0; i < PROXY_STEPS; i++) {
		void *step =
			fake_start(comm, &(struct fake_event){ FAKE_PROXY_STEP, proxy, .step = i });

		fake_state(step, SEND_WIRE, 512);
		fake_stop(step);
	}
	fake_stop(proxy);
}

static void *act_as_proxy(void *argument)
{
	struct lane *lane = argument;
	void *operation;

	while (read(lane->pipe[0], (void *)&operation, sizeof(operation)) == sizeof(operation)) {
		transfer(&lane->comm, operation);
		fake_run(&lane->comm, operation, CHANNELS, true);
	}
	return NULL;
}

static void *act_as_application(void *argument)
{
	struct lane *lane = argument;
	struct fake_event call = fake_all_reduce(1024, CHANNELS);
	pthread_t proxy;

	fake_init(&lane->comm);
	if (pipe(lane->pipe) || pthread_create(&proxy, NULL, act_as_proxy, lane))
		abort();
	for (int i = 0; i < OPS; i++) {
		void *operation;

		errno = EDOM;
		fake_enqueue(&lane->comm, &call, 1, &operation);
		errno_changes += errno != EDOM;
		handles_given += operation != NULL;
		if (write(lane->pipe[1], (void *)&operation, sizeof(operation)) < 0)
			abort();
		if (i % 64 == 0) /* so that the background thread runs in between */
			fake_sleep_ns(4000000);
	}
	close(lane->pipe[1]);
	pthread_join(proxy, NULL);
	close(lane->pipe[0]);
	fake_finalize(&lane->comm);
	return NULL;
}

static void communicators_work_side_by_side(void **state)
{
	struct lane lanes[COMMS];
	pthread_t threads[COMMS];

	(void)state;
	for (int i = 0; i < COMMS; i++) {
		lanes[i].comm = (struct fake_comm){ .id = 100 + i, .nodes = 2, .size = 2 };
		assert_int_equal(pthread_create(&threads[i], NULL, act_as_application, &lanes[i]),
				 0);
	}
	for (int i = 0; i < COMMS; i++)
		pthread_join(threads[i], NULL);
	assert_int_equal(handles_given, COMMS * OPS);
	assert_int_equal(errno_changes, 0);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
	(void)status, (void)kind, (void)walk;
	return remove(path);
}

/* Runs after the recorder's own exit handler, which still writes there. */
static void remove_folder(void)
{
	nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(communicators_work_side_by_side) };

	if (!mkdtemp(folder) || atexit(remove_folder))
		return 1;
	setenv("RINGSIDE_DIR", folder, 1);
	setenv("RINGSIDE_NET", "1", 1);
	setenv("RINGSIDE_KERNEL_EVENTS", "on", 1);
	fake_attach(&ncclProfiler_v5, 5);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
