/* dump.h - the files of one NPKit dump folder, and the table that gives their ids a meaning. */
#ifndef RS_IMPORT_NPKIT_DUMP_H
#define RS_IMPORT_NPKIT_DUMP_H

#include "base/stream.h"
#include "model/model.h"

enum {
	RS_NPKIT_IDS = 256
};

enum rs_npkit_part {
	RS_NPKIT_CPU_NUMERATOR, /* over the denominator: seconds a tick */
	RS_NPKIT_CPU_DENOMINATOR,
	RS_NPKIT_GPU_KHZ,
	RS_NPKIT_GPU_EVENTS,
	RS_NPKIT_CPU_EVENTS,
};

struct rs_npkit_event {
	uint64_t ticks;
	uint32_t bytes;
	uint32_t slot : 24, id : 8;
};

struct rs_npkit_file {
	const char *folder;
	enum rs_npkit_part part;
	uint32_t rank, track; /* the track is a block's buffer, or a channel */
	int64_t number;       /* in a clock's file; 0 if it has none */
	RS_ARRAY(struct rs_npkit_event) events;
};

/* Sorted by rank, part and track. */
struct rs_npkit_files {
	struct rs_npkit_file *items;
	size_t count;
};

enum rs_npkit_role {
	RS_NPKIT_UNKNOWN,
	RS_NPKIT_ENTRY,
	RS_NPKIT_EXIT,
	RS_NPKIT_SYNC_GPU,
	RS_NPKIT_SYNC_CPU,
};

struct rs_npkit_table {
	struct rs_npkit_meaning {
		const char *name; /* of the span, as in ALL_REDUCE_RING */
		uint8_t role;
		uint8_t entry; /* the id that an exit closes; 0 for whichever is open */
	} ids[RS_NPKIT_IDS];
};

/* Fills a zeroed table with a known build's. False if the number is past the last. */
bool rs_npkit_builtin_table(struct rs_model *model, size_t number, bool is_amd,
			    struct rs_npkit_table *table);
/* Fills a zeroed table from npkit_event.h. False if that defines no span. */
bool rs_npkit_read_header(struct rs_model *model, struct rs_stream *stream,
			  struct rs_npkit_table *table);
/* The header's table if it fits the dump, else a known build's, else a guess; warns of doubt. */
void rs_npkit_choose_table(struct rs_model *model, const struct rs_npkit_files *dump,
			   const struct rs_npkit_table *header, const char *header_path,
			   struct rs_npkit_table *table);
void rs_npkit_add_ranks(struct rs_model *model, const struct rs_npkit_files *dump,
			const struct rs_npkit_table *table);

#endif
