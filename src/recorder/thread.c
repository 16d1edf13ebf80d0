#include "recorder/thread.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "format/layout.h"
#include "recorder/recorder.h"

int rs_thread_start(const char *name, void *(*run)(void *), void *argument)
{
	sigset_t all, before;
	pthread_t thread;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	int err = -pthread_create(&thread, NULL, run, argument);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (err)
		return err;
	pthread_setname_np(thread, name);
	pthread_detach(thread);
	return 0;
}

void rs_thread_keep_own_descriptors(void)
{
	syscall(RS_SYS_CLOSE_RANGE, 0U, ~0U, RS_CLOSE_RANGE_UNSHARE);
}

uint32_t rs_thread_id(void)
{
	static _Thread_local struct {
		uint32_t id, forks;
	} known;

	if (!known.id || known.forks != rs_recorder_forks()) {
		known.id = (uint32_t)syscall(SYS_gettid);
		known.forks = rs_recorder_forks();
	}
	return known.id;
}

bool rs_wait_while(uint32_t *word, uint32_t value, int64_t timeout_ns)
{
	/*
	 * Waits in slices, so the job's signals neither end the wait early nor stretch it for good.
	 */
	for (int wakings = 0; timeout_ns > 0 && RS_ACQUIRE(*word) == value;) {
		int64_t slice_ns = timeout_ns < 100 * RS_MS ? timeout_ns : 100 * RS_MS;
		struct timespec slice = { .tv_nsec = slice_ns };
		long failed = syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, value, &slice, NULL, 0);
		if ((failed && errno == ETIMEDOUT) || ++wakings % 100 == 0)
			timeout_ns -= slice_ns;
	}
	return RS_ACQUIRE(*word) != value;
}

void rs_wake(uint32_t *word)
{
	syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

void rs_set_and_wake(uint32_t *word, uint32_t value)
{
	RS_RELEASE(*word, value); /* pairs with the acquire in rs_wait_while() */
	rs_wake(word);
}

void rs_sleep(int64_t ns)
{
	rs_wait_while(&(uint32_t){ 0 }, 0, ns);
}
