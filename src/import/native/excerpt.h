/* excerpt.h - a process's entries for one window of a plan. */
#ifndef RS_IMPORT_NATIVE_EXCERPT_H
#define RS_IMPORT_NATIVE_EXCERPT_H

#include "import/plan.h"
#include "store/stored.h"

struct rs_bookmark {
	unsigned log;
	uint64_t offset;   /* 0 for none */
	uint64_t ops;      /* that all logs have before it */
	int64_t passed_ns; /* of the block before it */
	struct rs_codec codec;
};

typedef void rs_excerpt_visitor(void *context, const struct rs_entry *entry, bool is_margin);

/* As rs_stored_walk(). Returns whether the process has operations before those that it visits. */
bool rs_excerpt_walk(const struct rs_excerpt *excerpt, struct rs_stored *stored,
		     rs_excerpt_visitor *visit, void *context);

#endif
