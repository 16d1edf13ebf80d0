/* stack.h - a live rank's Python stack, by way of py-spy. */
#ifndef RS_CLI_JOB_STACK_H
#define RS_CLI_JOB_STACK_H

#include <stdint.h>
#include <sys/types.h>

/* Says the stack, or in one line how to get it. Never pauses the process; waits 3 s at most. */
void rs_stack_print(int32_t rank, pid_t pid);

#endif
