/* dump.h - what one dump says, and the stages that make the ranks of a job from all of them. */
#ifndef RS_IMPORT_FLIGHT_RECORDER_DUMP_H
#define RS_IMPORT_FLIGHT_RECORDER_DUMP_H

#include "format/layout.h"
#include "import/flight_recorder/tree.h"
#include "model/model.h"

/* A row of `pg_config`. */
struct rs_listed_group {
	const char *name, *description, *members;
};

/* A row of `pg_status`. PyTorch counts messages apart, and gives whichever count came last. */
struct rs_group_status {
	int64_t local_id, enqueued, completed;
	bool has_entries;
};

/* What the entries show of a group; one for each of the rank's memberships. */
struct rs_group_use {
	int64_t local_id;
	uint32_t last_seq;     /* of collectives */
	uint32_t taken_seqs;   /* by messages, before PyTorch 2.6 */
	int32_t gathered_size; /* by an all-gather's shapes, or 0 */
	int32_t own_index;     /* by a message's name, or -1 */
	bool has_batches;
};

struct rs_dump {
	struct rs_rank rank; /* a message's seq is still the group's count of all messages */
	RS_ARRAY(struct rs_group_use) uses;
	RS_ARRAY(struct rs_listed_group) listed;
	RS_ARRAY(struct rs_group_status) statuses;
	RS_ARRAY(int32_t) candidates; /* the ranks that it can be of, ascending; none if any */
	int32_t listed_ranks;         /* one more than the highest that it lists */
	bool lists_world;
	int64_t last_call_ns;
	int64_t written_ns; /* or RS_NO_TIME */
	bool hides_messages, lacks_group_names;
};

typedef RS_ARRAY(struct rs_dump) rs_dumps;

void rs_dump_fini(struct rs_dump *dump);

/* Reading one. False if the tree is no dump. */
bool rs_dump_read(struct rs_dump *dump, struct rs_tree *tree, struct rs_model *model);
void rs_dump_read_tables(struct rs_dump *dump, struct rs_tree *tree, struct rs_model *model,
			 struct rs_value config, struct rs_value status);
/* A number, quoted or not; otherwise the fallback. */
int64_t rs_dump_integer(const struct rs_tree *tree, struct rs_value value, int64_t fallback);

/* What a `profiling_name` such as "nccl:send 1->2" says. */
struct rs_dump_title {
	const char *backend;
	int32_t own_index, peer; /* or -1 */
	uint8_t kind;
	bool ends_batch, is_sparse;
};

struct rs_dump_title rs_dump_parse_title(struct rs_model *model, const char *title);
/* Returns the bytes of an element, or 0 for an unknown type. */
unsigned rs_dump_parse_dtype(const char *name, uint8_t *dtype);
bool rs_dump_is_users_file(const char *filename);

/* Joining them, in order. The first leaves one dump for each rank, ascending. */
void rs_dumps_settle_ranks(rs_dumps *dumps, struct rs_model *model);
void rs_dumps_settle_groups(rs_dumps *dumps, struct rs_model *model);
void rs_dumps_settle_sequences(rs_dumps *dumps, struct rs_model *model);

#endif
