/* names.h - numbers for the strings that entries refer to. They hold for good, also across fork. */
#ifndef RS_RECORDER_NAMES_H
#define RS_RECORDER_NAMES_H

#include <stdint.h>

/* Any thread. Locks only for a new name. 0 for NULL, for "", and when no room is left. */
uint16_t rs_name(const char *text);

/* Writes every name to a forked child's own catalog. Needs the catalog lock. */
void rs_names_repeat_locked(void);

#endif
