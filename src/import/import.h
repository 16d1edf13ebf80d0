/* import.h - from files and folders in any supported format to a joined model. */
#ifndef RS_IMPORT_IMPORT_H
#define RS_IMPORT_IMPORT_H

#include "base/error.h"
#include "model/model.h"

/* What repeated imports of a running job keep, so that each reads only what has been added.
 * Processes share the entries, but each keeps some hundreds. */
struct rs_tails *rs_tails_create(size_t entries_of_all);
void rs_tails_close(struct rs_tails *tails);

struct rs_import_options {
	bool is_about_a_hang;       /* which decides between several formats of one job */
	bool takes_only_recordings; /* our own */
	struct rs_tails *tails;     /* if set, our own recordings give only their latest entries */
	bool may_take_tail;         /* and so do those that are too long for one model */
	bool reads_outlines;
	const struct rs_excerpt *excerpt; /* if set, they give only that window */
	/* Called often, from any thread, with the share that has been read. May be NULL. */
	void (*on_progress)(double share);
};

/*
 * Reads every input under the paths. One that cannot be read becomes a warning; the call fails
 * only when a path is missing or nothing at all could be read. The caller closes *out.
 */
int rs_import(const char *const *paths, size_t count, const struct rs_import_options *options,
	      struct rs_model **out, struct rs_error *error);

/* Finalizes the rings that dead processes left on this node, waiting 3 s at most. rs_import() calls
 * it.
 */
void rs_import_collect_orphans(void);

#endif
