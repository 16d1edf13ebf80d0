/* setup.h - the variables that make a job record itself. `run` sets them; `env` prints them. */
#ifndef RS_SUPERVISOR_SETUP_H
#define RS_SUPERVISOR_SETUP_H

#include "base/error.h"
#include "base/memory.h"
#include "supervisor/launch.h"

/* What the user may choose. Each is text: NULL when absent, "" for a switch that was given. */
enum rs_setup_choice {
	RS_CHOICE_OUTPUT,
	RS_CHOICE_NET,
	RS_CHOICE_GPU,
	RS_CHOICE_GPU_DELAY,
	RS_CHOICE_GPU_DURATION,
	RS_CHOICE_GPU_STEPS,
	RS_CHOICE_KERNEL_EVENTS,
	RS_CHOICE_INTERPOSE,
	RS_CHOICE_SAMPLES,
	RS_CHOICE_MEMORY,
	RS_CHOICE_DISK,
	RS_CHOICE_HANG_TIMEOUT,
	RS_CHOICE_KILL_ON_HANG,
	RS_CHOICE_STUCK_TIMEOUT,
};

struct rs_variable {
	const char *name;
	char *value;
};

struct rs_setup {
	RS_ARRAY(struct rs_variable) variables;
	struct rs_launch launch;
	const char *folder;                        /* absolute; lent by the variables */
	bool folder_is_fresh;                      /* the user did not name it */
	int64_t hang_timeout_ms, stuck_timeout_ms; /* 0 for none */
	bool kills_on_hang;
	char *interposer;     /* its path, or NULL if it is not preloaded */
	const char *run_name; /* lent; NULL until it is named */
};

/*
 * Never touches the output folder, which may be stalled. Returns -EINVAL for a bad option, or
 * another negative errno when recording cannot work. Call rs_setup_fini() either way.
 */
int rs_setup_init(struct rs_setup *setup, const char *const *values, const char *const *command,
		  struct rs_error *error);
void rs_setup_fini(struct rs_setup *setup);
/* Has processes announce themselves to this `run`, and to any that it runs inside. */
void rs_setup_name_run(struct rs_setup *setup, const char *name);
/* Whether a process with that "watcher" fact, which may be NULL, was started under this `run`. */
bool rs_setup_is_this_run(const struct rs_setup *setup, const char *watchers);

/* The recorder that goes with this program. */
int rs_setup_find_library(char *path, size_t size, struct rs_error *error);
/* The same for the interposer, which must also have a path that LD_PRELOAD can hold. */
int rs_setup_find_interposer(char *path, size_t size, struct rs_error *error);
/* By that option, which may be NULL, or by its variable. */
bool rs_setup_interposer_is_off(const char *option);

/* Returns text as one word for a POSIX shell. The caller frees it. */
char *rs_shell_quote(const char *text);

#endif
