/* setup.h - the variables that make a job record itself. `run` sets them; `env` prints them. */
#ifndef RS_CLI_JOB_SETUP_H
#define RS_CLI_JOB_SETUP_H

#include "base/error.h"
#include "cli/cli.h"
#include "cli/job/launch.h"

struct rs_variable {
	const char *name;
	char *value;
};

struct rs_setup {
	RS_ARRAY(struct rs_variable) variables;
	struct rs_launch launch;
	const char *folder;      /* absolute; lent by the variables */
	bool folder_is_fresh;    /* the user did not name it */
	int64_t hang_timeout_ms; /* 0 for none */
	bool kills_on_hang;
	char *interposer; /* its path, or NULL if it is not preloaded */
};

/* The second is the first, and what only a wrapper can do. */
extern const struct rs_option rs_setup_options[], rs_wrapper_options[];

/*
 * Never touches the output folder, which may be stalled. Returns -EINVAL for a bad option, or
 * another negative errno when recording cannot work. Call rs_setup_fini() either way.
 */
int rs_setup_init(struct rs_setup *setup, const struct rs_arguments *arguments,
		  struct rs_error *error);
void rs_setup_fini(struct rs_setup *setup);

/* The recorder that goes with this program. */
int rs_setup_find_library(char *path, size_t size, struct rs_error *error);
/* The same for the interposer, which must also have a path that LD_PRELOAD can hold. */
int rs_setup_find_interposer(char *path, size_t size, struct rs_error *error);
/* By that option, which may be NULL, or by its variable. */
bool rs_setup_interposer_is_off(const char *option);

/* Returns text as one word for a POSIX shell. The caller frees it. */
char *rs_shell_quote(const char *text);

#endif
