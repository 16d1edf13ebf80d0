/* py_spy.h - a live rank's Python stack, by way of py-spy. */
#ifndef RS_SUPERVISOR_PY_SPY_H
#define RS_SUPERVISOR_PY_SPY_H

#include <stdint.h>
#include <sys/types.h>

/* Says the stack, or in one line how to get it. Never pauses the process; waits 3 s at most. */
void rs_py_spy_print(int32_t rank, pid_t pid);

#endif
