/* names.h - numbers for the strings that entries refer to. They hold for good, also across fork. */
#ifndef RS_RECORDER_NAMES_H
#define RS_RECORDER_NAMES_H

#include <stddef.h>
#include <stdint.h>

/* Any thread. Locks only for a new name. 0 for NULL, for "", and when no room is left. */
uint16_t rs_name(const char *text);

/* The share of the names that one source may take, where the job decides how many it has. */
struct rs_name_quota {
	size_t most, most_bytes;
	size_t count, bytes;
};

/* Like rs_name(). A new name past the quota is 0, and counted as lost. */
uint16_t rs_name_within(struct rs_name_quota *quota, const char *text);

/* Writes every name to a forked child's own catalog. Needs the catalog lock. */
void rs_names_repeat_locked(void);

#endif
