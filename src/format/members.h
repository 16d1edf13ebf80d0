/*
 * members.h - a group's global ranks as text: runs such as "0-7,16-30:2", the last with a stride.
 */
#ifndef RS_FORMAT_MEMBERS_H
#define RS_FORMAT_MEMBERS_H

#include "format/bytes.h"

/* Adds the text, with its terminator. */
void rs_members_write(struct rs_buffer *out, const int32_t *ranks, size_t count);
/* Stores at most `room` ranks, if ranks is not NULL. Returns how many there are; 0 if malformed. */
size_t rs_members_read(const char *text, int32_t *ranks, size_t room);
/* The rank's place in the list, or -1. Accepts NULL. */
int32_t rs_members_find(const char *text, int32_t rank);

#endif
