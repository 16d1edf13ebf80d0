/*
 * line.h - NCCL's messages within a line of a job's output. Each has the form
 * "HOST:PID:THREAD [DEVICE] NCCL INFO TEXT", or with "FILE:LINE NCCL WARN".
 */
#ifndef RS_IMPORT_LOG_LINE_H
#define RS_IMPORT_LOG_LINE_H

#include <stdint.h>

#include "base/slice.h"

struct rs_log_message {
	struct rs_slice before; /* a launcher's prefix, a time, or other output */
	struct rs_slice host;   /* may have other output stuck to its front */
	struct rs_slice place;  /* of a warning */
	struct rs_slice text;
	int32_t pid, device;
	bool is_warning;
	bool is_cut; /* another message broke into it */
};

/* Takes the first message off the line. False, with the line as it was, if there is none. */
bool rs_log_next_message(struct rs_slice *line, struct rs_log_message *message);
/* The last date and time in the text, if it has a fraction of a second; else RS_NO_TIME. */
int64_t rs_log_time_ns(struct rs_slice text);

/* What follows the label, up to a space; empty if there is no label. */
struct rs_slice rs_log_word_after(struct rs_slice text, const char *label);
/* The digits after the label, in base 16 after "0x". Returns `otherwise` if there are none. */
uint64_t rs_log_number_after(struct rs_slice text, const char *label, uint64_t otherwise);
/* The whole number, perhaps negative, with which the text begins, if `ends` has what follows it. */
bool rs_log_take_number(struct rs_slice *text, const char *ends, int64_t *number);
/* The same after the label, so that a torn number is none. */
int64_t rs_log_field(struct rs_slice text, const char *label, const char *ends, int64_t otherwise);
/* What follows the label's last occurrence; empty if it has none. */
struct rs_slice rs_log_after_last(struct rs_slice text, const char *label);

#endif
