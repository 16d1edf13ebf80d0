/* stacks.h - samples the Python stacks of this process. For the sampler, which holds its lock. */
#ifndef RS_STACKS_STACKS_H
#define RS_STACKS_STACKS_H

#include "probes/stacks/interpreter.h"

/* One round. Returns whether the main thread waits for storage. */
bool rs_stacks_sample(const struct rs_interpreter *own);
/* In a forked child. */
void rs_stacks_forget(void);

/* Called by the first: the exception that the main thread is handling, if that lasts. */
void rs_errors_sample(const struct rs_interpreter *own, const struct rs_python_thread *main_thread);
/* An exception that ends the process. */
void rs_errors_add_fatal(const struct rs_interpreter *own, uintptr_t exception, const char *text);
void rs_errors_forget(void);

/* Likewise: the processes that may be a data loader's workers. Lends them until the next call. */
const struct rs_interpreter *rs_workers_find(const struct rs_interpreter *own, size_t *count);

#endif
