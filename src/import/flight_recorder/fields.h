/* fields.h - the values in a dump's dictionaries, by key. */
#ifndef RS_IMPORT_FLIGHT_RECORDER_FIELDS_H
#define RS_IMPORT_FLIGHT_RECORDER_FIELDS_H

#include "import/flight_recorder/dump.h"

#define RS_DUMP_MOST_BYTES ((uint64_t)1 << 40)

enum rs_dump_key {
	RS_KEY_OTHER,
	RS_KEY_ENTRIES,
	RS_KEY_VERSION,
	RS_KEY_CONFIG,
	RS_KEY_STATUS,
	RS_KEY_NCCL_VERSION,
	RS_KEY_LIBRARY_VERSION,
	RS_KEY_RECORD,
	RS_KEY_LOCAL_ID,
	RS_KEY_GROUP,
	RS_KEY_SEQ,
	RS_KEY_SHARED_SEQ,
	RS_KEY_MESSAGE_SEQ,
	RS_KEY_OP_ID,
	RS_KEY_TITLE,
	RS_KEY_CREATED,
	RS_KEY_CREATED_US,
	RS_KEY_STARTED,
	RS_KEY_COMPLETED,
	RS_KEY_DURATION,
	RS_KEY_STATE,
	RS_KEY_RETIRED,
	RS_KEY_INPUT_SIZES,
	RS_KEY_INPUT_TYPES,
	RS_KEY_OUTPUT_SIZES,
	RS_KEY_OUTPUT_TYPES,
	RS_KEY_FRAMES,
	RS_KEY_FILENAME,
	RS_KEY_LINE,
	RS_KEY_COUNT
};

struct rs_field_reader {
	struct rs_tree *tree;
	struct rs_model *model;
	struct rs_meaning *meanings; /* by text */
	struct rs_map sites;
};

void rs_field_reader_init(struct rs_field_reader *reader, struct rs_tree *tree,
			  struct rs_model *model);
void rs_field_reader_fini(struct rs_field_reader *reader);

/* `fields` has a place for each key. Those that the dictionary lacks are left as they are. */
void rs_fields_read(struct rs_field_reader *reader, struct rs_value dict, struct rs_value *fields);
struct rs_dump_title rs_fields_title(struct rs_field_reader *reader, struct rs_value value);
/* The innermost frame in the user's own code, or NULL. */
const char *rs_fields_site(struct rs_field_reader *reader, struct rs_value stack);
/* Of all the tensors, or RS_NO_BYTES. *dtype is the first one's. */
uint64_t rs_fields_bytes(struct rs_field_reader *reader, struct rs_value sizes,
			 struct rs_value dtypes, uint8_t *dtype);

#endif
