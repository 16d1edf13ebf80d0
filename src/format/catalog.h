/* catalog.h - the records of what must outlive wrap-around: names, facts, groups and warnings. */
#ifndef RS_FORMAT_CATALOG_H
#define RS_FORMAT_CATALOG_H

#include "format/bytes.h"
#include "format/layout.h"

/* Where a string is unknown, writers give NULL or "" and readers get "". */
struct rs_group_record {
	uint64_t key;   /* the library's own id, equal on all members; 0 if it has none */
	int32_t size;   /* 0 when unknown */
	int32_t index;  /* this member's */
	int32_t device; /* or -1 */
	const char *backend, *name, *description;
	const char *members; /* "0-7,16-30:2" */
};

/* One frame of a stack. */
struct rs_frame_record {
	uint32_t caller; /* an earlier frame's id, or 0 */
	uint32_t line;   /* plus one; 0 marks a system call, whose file is what it waits for */
	uint32_t file, function; /* names */
};

struct rs_catalog_record {
	enum rs_catalog_type type;
	uint32_t id;      /* of the name, the group or the frame */
	const char *key;  /* of a fact; a warning's code */
	const char *text; /* the name, the fact's value or the warning */
	enum rs_group_event event;
	uint64_t value; /* of the event */
	struct rs_group_record group;
	struct rs_frame_record frame;
};

void rs_catalog_encode(struct rs_buffer *out, const struct rs_catalog_record *record);
/* The strings are lent by the input. False at its end or at damage, where the cursor stays. */
bool rs_catalog_decode(struct rs_cursor *in, struct rs_catalog_record *record);

#endif
