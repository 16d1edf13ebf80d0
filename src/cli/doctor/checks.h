/* checks.h - what `ringside doctor` finds out about this machine. None of it needs a GPU. */
#ifndef RS_CLI_DOCTOR_CHECKS_H
#define RS_CLI_DOCTOR_CHECKS_H

#include "model/model.h"

struct rs_check {
	const char *subject, *message;
	bool is_fine;
};

struct rs_checkup {
	struct rs_model *notes; /* holds the strings and the warnings */
	RS_ARRAY(struct rs_check) checks;
};

/* With a code it is also a warning; with NULL all is well. */
void rs_checkup_add(struct rs_checkup *checkup, const char *subject, const char *code,
		    const char *format, ...) __attribute__((format(printf, 4, 5)));

void rs_check_libraries(struct rs_checkup *checkup);
void rs_check_storage(struct rs_checkup *checkup, const char *output_folder);
void rs_check_variables(struct rs_checkup *checkup);

/*
 * Runs `ask` in a child, which may hang or crash, and returns what it printed on standard output.
 * NULL if it printed nothing within a few seconds.
 */
const char *rs_ask_child(struct rs_checkup *checkup, void (*ask)(const char *),
			 const char *argument);

#endif
