/* nccl_variables.h - what is known of each NCCL_ variable, as of NCCL 2.32. */
#ifndef RS_FORMAT_NCCL_VARIABLES_H
#define RS_FORMAT_NCCL_VARIABLES_H

#include <stddef.h>

enum rs_variable_class {
	RS_VARIABLE_FINE,
	RS_VARIABLE_DEBUGGING,
	RS_VARIABLE_UNDOCUMENTED,
	RS_VARIABLE_OBSOLETE,
};

struct rs_nccl_variables {
	enum rs_variable_class variable_class;
	const char *names;  /* without "NCCL_", parted by spaces; a final * matches any ending */
	const char *effect; /* finishes the sentence "It ..." */
};

extern const struct rs_nccl_variables rs_nccl_variables[];
extern const size_t rs_nccl_variable_rows;
/* Settings that are no cause for a warning, such as defaults: " NAME=VALUE NAME=VALUE ". */
extern const char rs_nccl_usual_settings[];

#endif
