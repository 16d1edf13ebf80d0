#include "format/outline.h"

#define US_NS 1000

void rs_outline_encode(struct rs_buffer *out, const struct rs_outline_run *run,
		       const struct rs_outline_run *last)
{
	rs_buffer_add_varint(out, run->end_step - last->end_step);
	rs_buffer_add_varint(out, (uint64_t)(run->end_ns / US_NS - last->end_ns / US_NS));
	rs_buffer_add_varint(out, (uint64_t)(run->longest_ns / US_NS));
	for (int part = 0; part < RS_OUTLINE_PART_COUNT; part++)
		rs_buffer_add_varint(out, (uint64_t)(run->parts_ns[part] / US_NS));
	rs_buffer_add_varint(out, run->troubles);
}

bool rs_outline_decode(struct rs_cursor *in, struct rs_outline_run *run)
{
	const uint64_t most = (uint64_t)1 << 50;
	uint64_t steps = rs_cursor_varint(in), us = rs_cursor_varint(in);

	if (!steps || steps > most || us > most || run->end_step > most ||
	    run->end_ns / US_NS > (int64_t)most)
		return false;
	run->end_step += steps;
	run->end_ns += (int64_t)us * US_NS;
	run->longest_ns = (float)rs_cursor_varint(in) * US_NS;
	for (int part = 0; part < RS_OUTLINE_PART_COUNT; part++)
		run->parts_ns[part] = (float)rs_cursor_varint(in) * US_NS;
	run->troubles = (uint32_t)rs_cursor_varint(in);
	return !in->failed;
}
