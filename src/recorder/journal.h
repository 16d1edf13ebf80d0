/*
 * journal.h - the way of catalog records: through the ring, where they survive a kill, to the
 * catalog file. Any thread; these take a lock, so they are not for the hot path.
 */
#ifndef RS_RECORDER_JOURNAL_H
#define RS_RECORDER_JOURNAL_H

#include <pthread.h>

#include "format/catalog.h"

/* Guards the journal, the names and the groups. Held across fork. */
extern pthread_mutex_t rs_catalog_lock;

/* Records added before a ring is attached wait for it. False, and counted, past the limit. */
bool rs_journal_add(const struct rs_catalog_record *record);
bool rs_journal_add_locked(const struct rs_catalog_record *record);
void rs_journal_fact(const char *key, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* Of the catalog's limit. */
double rs_journal_used_share(void);

void rs_journal_attach(struct rs_ring_header *ring, uint64_t limit_bytes);
/* For a forked child, with the lock held. */
void rs_journal_reset_locked(void);

/* For the writer: lends the next bytes that the file lacks, and their offset in the catalog. */
struct rs_cursor rs_journal_unwritten(uint64_t *offset);
void rs_journal_mark_written(size_t length);

#endif
