/* thread.h - background threads that stay out of the job's way, and the waits between them. */
#ifndef RS_RECORDER_THREAD_H
#define RS_RECORDER_THREAD_H

#include <stdbool.h>
#include <stdint.h>

#define RS_MS 1000000LL

/* Old headers lack close_range(). Its number is the same on x86-64 and Arm. */
enum {
	RS_SYS_CLOSE_RANGE = 436,
	RS_CLOSE_RANGE_UNSHARE = 2,
	RS_CLOSE_RANGE_CLOEXEC = 4,
};

/* Detached, and with all signals blocked, so that it never takes one meant for the job. */
int rs_thread_start(const char *name, void *(*run)(void *), void *argument);

/* The calling thread's, as the kernel numbers it. Cheap after the first call. */
uint32_t rs_thread_id(void);

/* Sleeps while *word is `value`, for at most timeout_ns. True if it has changed. */
bool rs_wait_while(uint32_t *word, uint32_t value, int64_t timeout_ns);
void rs_wake(uint32_t *word);
void rs_set_and_wake(uint32_t *word, uint32_t value);
void rs_sleep(int64_t ns);

/* From Linux 5.9 on, gives this thread an empty table of descriptors, apart from the job's. */
void rs_thread_keep_own_descriptors(void);

#endif
