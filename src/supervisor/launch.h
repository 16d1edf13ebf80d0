/* launch.h - this process's place in a job that a launcher spreads over ranks or nodes. */
#ifndef RS_SUPERVISOR_LAUNCH_H
#define RS_SUPERVISOR_LAUNCH_H

#include <stdbool.h>

struct rs_launch {
	bool has_siblings;    /* other wrappers record other parts of the same job */
	long task;            /* 0 for the lowest of them, or the only one */
	long local_task;      /* the same, within this node */
	char name[64];        /* what all siblings call this launch; empty when they cannot agree */
	const char *spreader; /* a program in the command that may drop variables, or NULL */
	const char *remedy;   /* how to make it pass them on */
	const char *flag;     /* its flag that passes one variable on, or NULL */
};

/* Reads the launcher's variables and the command, which ends with NULL and may be empty. */
struct rs_launch rs_launch_detect(const char *const *command);

#endif
