#include "probes/stacks/frame_tree.h"

#include "recorder/journal.h"
#include "recorder/names.h"

enum {
	KNOWN_PLACES = 1 << 12,
	CELLS = 1 << 15,
	/* A compiler's deep and changing stacks would otherwise fill the catalog. */
	BURST = 8192,
	FRAMES_A_ROUND = 1,
};

static struct rs_name_quota quota = { .most = 1 << 14, .most_bytes = 1 << 20 };

static struct known_place {
	uint64_t key;
	struct rs_frame_record frame; /* without a caller */
} known_places[KNOWN_PLACES];

static struct {
	struct cell {
		uint32_t number;
		struct rs_frame_record frame;
	} cells[CELLS];
	uint32_t used, last, spent;
} tree;

static struct cell *cell_for(const struct rs_frame_record *frame)
{
	for (uint64_t at = rs_checksum(frame, sizeof *frame);; at++) {
		struct cell *cell = &tree.cells[at % CELLS];
		if (!cell->number || memcmp(&cell->frame, frame, sizeof *frame) == 0)
			return cell;
	}
}

/* A frame's number, or 0 if there is no room. Groups and names need the rest of the catalog. */
static uint32_t number_of(const struct rs_frame_record *frame, bool matters)
{
	struct cell *cell = cell_for(frame);

	if (cell->number || rs_journal_used_share() > (matters ? 0.75 : 0.5) ||
	    (!matters && tree.spent >= BURST))
		return cell->number;
	if (!rs_journal_add(&(struct rs_catalog_record){ RS_CATALOG_FRAME, tree.last + 1,
							 .frame = *frame }))
		return 0;
	if (++tree.used > CELLS / 2) { /* frames that come again get new numbers */
		memset(tree.cells, 0, sizeof tree.cells);
		tree.used = 1;
		cell = cell_for(frame);
	}
	tree.spent++;
	*cell = (struct cell){ ++tree.last, *frame };
	return cell->number;
}

static const struct known_place *know(const struct rs_interpreter *python,
				      const struct rs_place *place)
{
	struct known_place *known = &known_places[place->key % KNOWN_PLACES];
	char file[RS_LONGEST_TEXT], function[RS_LONGEST_TEXT];

	if (known->key == place->key)
		return known;
	if (!rs_interpreter_text(python, place->file, file) ||
	    !rs_interpreter_text(python, place->name, function))
		return NULL;
	*known = (struct known_place){ place->key,
				       { 0, rs_interpreter_line(python, place) + 1,
					 rs_name_within(&quota, file),
					 rs_name_within(&quota, function) } };
	return known;
}

uint32_t rs_frames_number(const struct rs_interpreter *python, const struct rs_stack *stack,
			  bool matters)
{
	uint32_t number = 0;

	for (const struct rs_place *place = stack->places; place < stack->places + stack->depth;
	     place++) {
		const struct known_place *known = know(python, place);
		if (!known)
			break;
		struct rs_frame_record frame = known->frame;
		frame.caller = number;
		uint32_t inner = number_of(&frame, matters);
		if (!inner)
			break;
		number = inner;
	}
	return number;
}

uint32_t rs_frames_add_system_call(uint32_t caller, const char *call, const char *target)
{
	static struct rs_name_quota targets = { .most = 1 << 12, .most_bytes = 1 << 19 };
	struct rs_frame_record frame = { caller, 0, rs_name_within(&targets, target),
					 rs_name(call) };
	uint32_t number = number_of(&frame, target);

	return number ? number : caller;
}

void rs_frames_refill(void)
{
	tree.spent -= tree.spent < FRAMES_A_ROUND ? tree.spent : FRAMES_A_ROUND;
}

void rs_frames_forget(void)
{
	if (tree.last)
		memset(&tree, 0, sizeof tree);
}
