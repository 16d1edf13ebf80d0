#include "export/timeline/shelves.h"

enum {
	DEEPEST = 100,     /* viewers give up at about 255 */
	ALWAYS_TRIED = 64, /* the others take turns, which keeps a heap of overlaps linear */
};

static bool takes(struct rs_shelf *shelf, int64_t start_ns, int64_t end_ns, bool may_nest)
{
	const int64_t *ends = shelf->open_ends.items;
	size_t depth = shelf->open_ends.count;

	while (depth && ends[depth - 1] <= start_ns)
		depth--;
	shelf->open_ends.count = depth;
	if (depth && !(may_nest && depth < DEEPEST && end_ns <= ends[depth - 1]))
		return false;
	*RS_PUSH(shelf->open_ends) = end_ns;
	return true;
}

struct rs_shelf *rs_shelves_place(struct rs_shelves *shelves, int64_t start_ns, int64_t end_ns,
				  bool may_nest)
{
	size_t count = shelves->all.count;

	for (size_t i = 0; i < RS_MIN(count, 2 * (size_t)ALWAYS_TRIED); i++) {
		size_t index = i;
		if (i >= ALWAYS_TRIED)
			index = ALWAYS_TRIED + shelves->turn++ % (count - ALWAYS_TRIED);
		if (takes(&shelves->all.items[index], start_ns, end_ns, may_nest))
			return &shelves->all.items[index];
	}
	struct rs_shelf *shelf = RS_PUSH(shelves->all);
	*shelf = (struct rs_shelf){ 0 };
	*RS_PUSH(shelf->open_ends) = end_ns;
	return shelf;
}

void rs_shelves_fini(struct rs_shelves *shelves)
{
	RS_EACH(shelf, shelves->all)
		RS_CLEAR(shelf->open_ends);
	RS_CLEAR(shelves->all);
}
