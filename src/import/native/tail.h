/* tail.h - the latest entries of each process's logs, kept from one import to the next. */
#ifndef RS_IMPORT_NATIVE_TAIL_H
#define RS_IMPORT_NATIVE_TAIL_H

#include "import/import.h"
#include "store/stored.h"

/* Lends a process's tail, which is the shorter the more there are. Safe from any thread. */
struct rs_tail *rs_tails_find(struct rs_tails *tails, const char *folder, size_t process_count);
/* Frees those that nobody has found since the last call. */
void rs_tails_forget_unused(struct rs_tails *tails);

/*
 * Reads what the logs have gained, then visits the tail and the state as rs_stored_walk() does.
 * Returns the number of earlier operations that are still on disk.
 */
uint64_t rs_tail_walk(struct rs_tail *tail, struct rs_stored *stored,
		      void (*visit)(void *, const struct rs_entry *), void *context);
bool rs_tail_has_dropped_spans(const struct rs_tail *tail);

#endif
