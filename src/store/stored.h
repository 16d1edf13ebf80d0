/* stored.h - reads what one process recorded, live or not, from all of its files. */
#ifndef RS_STORE_STORED_H
#define RS_STORE_STORED_H

#include "format/catalog.h"
#include "format/state.h"
#include "format/tick_clock.h"
#include "store/files.h"

enum rs_stored_damage {
	RS_DAMAGED_RING = 1,
	RS_DAMAGED_STATE = 2,
	RS_DAMAGED_CATALOG = 4,
	RS_DAMAGED_LOG = 8,
};

struct rs_stored {
	struct rs_path folder;
	struct rs_buffer catalog;    /* records for rs_catalog_decode() */
	struct rs_buffer facts;      /* an index into it */
	struct rs_state_image state; /* after a walk, its losses include those found in the logs */
	struct rs_buffer state_file;
	struct rs_tick_clock clock; /* during a walk, it covers the entry at hand */
	int64_t epoch_ns;           /* the Unix time at which the monotonic clock was 0 */
	int64_t beat_age_ns;        /* when the ring of a live process was read */
	bool has_state;
	bool from_ring; /* so nothing is missing at the end */
	bool alive;
	bool lacks_last_ops; /* after a walk: the logs end before the status says */
	unsigned damage;
	char damaged_file[16]; /* the first that was found */
};

/*
 * Returns 0, -EPROTONOSUPPORT for a newer format, -ENODATA if no catalog is left, -EXDEV if it is
 * another process's, or another negative errno. Call rs_stored_close() whatever it returns.
 */
int rs_stored_open(struct rs_stored *stored, const char *process_folder);
/* The same, for a caller that has located the ring. */
int rs_stored_open_with(struct rs_stored *stored, const char *process_folder,
			const char *ring_path);
void rs_stored_close(struct rs_stored *stored);

void rs_stored_note_damage(struct rs_stored *stored, enum rs_stored_damage kind, const char *file);

/* Whether the name is that of another process than the catalog's. */
bool rs_stored_is_foreign(const struct rs_stored *stored, struct rs_folder_name name);

/* Lends the last value given for a key, or returns NULL. */
const char *rs_stored_fact(const struct rs_stored *stored, const char *key);
/* The fact as a number, or `otherwise`. */
int64_t rs_stored_number(const struct rs_stored *stored, const char *key, int64_t otherwise);

/* Visits each entry once, in no strict order. Call it once. Returns 0 or -ENOMEM. */
int rs_stored_walk(struct rs_stored *stored, void (*visit)(void *, const struct rs_entry *),
		   void *context);

/* Adds the numbers of a process folder's logs to an empty buffer, as ascending uint64_t. */
void rs_stored_list_logs(const char *path, struct rs_buffer *numbers);

/* Unix time, on a clock that is never stepped while the process runs. */
static inline int64_t rs_stored_ns(struct rs_stored *stored, uint64_t ticks)
{
	return stored->epoch_ns + rs_tick_clock_ns(&stored->clock, ticks);
}

#endif
