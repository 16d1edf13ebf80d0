#include "import/flight_recorder/dump.h"

void rs_dump_fini(struct rs_dump *dump)
{
	rs_rank_fini(&dump->rank);
	RS_CLEAR(dump->uses);
	RS_CLEAR(dump->listed);
	RS_CLEAR(dump->statuses);
	RS_CLEAR(dump->candidates);
}
