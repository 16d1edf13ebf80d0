#include "export/timeline/packing.h"

enum {
	DEEPEST = 100,     /* viewers give up at about 255 */
	ALWAYS_TRIED = 64, /* the others take turns, which keeps a heap of overlaps linear */
};

static bool takes(struct rs_packed_track *packed, int64_t start_ns, int64_t end_ns, bool may_nest)
{
	const int64_t *ends = packed->open_ends.items;
	size_t depth = packed->open_ends.count;

	while (depth && ends[depth - 1] <= start_ns)
		depth--;
	packed->open_ends.count = depth;
	if (depth && !(may_nest && depth < DEEPEST && end_ns <= ends[depth - 1]))
		return false;
	*RS_PUSH(packed->open_ends) = end_ns;
	return true;
}

struct rs_packed_track *rs_packing_place(struct rs_packing *packing, int64_t start_ns,
					 int64_t end_ns, bool may_nest)
{
	size_t count = packing->all.count;

	for (size_t i = 0; i < RS_MIN(count, 2 * (size_t)ALWAYS_TRIED); i++) {
		size_t index = i;
		if (i >= ALWAYS_TRIED)
			index = ALWAYS_TRIED + packing->turn++ % (count - ALWAYS_TRIED);
		if (takes(&packing->all.items[index], start_ns, end_ns, may_nest))
			return &packing->all.items[index];
	}
	struct rs_packed_track *packed = RS_PUSH(packing->all);
	*packed = (struct rs_packed_track){ 0 };
	*RS_PUSH(packed->open_ends) = end_ns;
	return packed;
}

void rs_packing_fini(struct rs_packing *packing)
{
	RS_EACH(packed, packing->all)
		RS_CLEAR(packed->open_ends);
	RS_CLEAR(packing->all);
}
