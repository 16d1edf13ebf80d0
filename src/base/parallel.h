/* parallel.h - a loop over all usable cores. */
#ifndef RS_BASE_PARALLEL_H
#define RS_BASE_PARALLEL_H

#include <stddef.h>

/* Before any loop. */
void rs_parallel_limit(unsigned threads);
unsigned rs_core_count(void);
/* Calls work once for each index below count, in any order, and returns when all are done. */
void rs_parallel_for(size_t count, void (*work)(void *context, size_t index), void *context);

#endif
