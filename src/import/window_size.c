#include "import/plan.h"

enum {
	USUAL_ENTRIES = 2 << 20,
	ENTRIES_A_RANK = 8 << 10, /* several steps, even of a large model */
};

uint64_t rs_window_entries(size_t rank_count)
{
	const char *setting = getenv("RINGSIDE_WINDOW");
	uint64_t entries = setting ? strtoull(setting, NULL, 10) : 0;

	return entries ? RS_MIN(entries, (uint64_t)1 << 48)
		       : RS_MAX(USUAL_ENTRIES, (uint64_t)rank_count * ENTRIES_A_RANK);
}
