#include "probes/readings/readings.h"

#include <string.h>

#include "recorder/entries.h"
#include "recorder/names.h"

enum {
	MOST_READINGS = 384
};

static struct current {
	uint64_t value, put_ticks;
	rs_ref span;
	uint16_t device;
	uint8_t metric;
} currents[MOST_READINGS];
static size_t count;

void rs_readings_put(const struct rs_reading_message *reading)
{
	uint16_t device = rs_name(reading->device);
	struct current *current = currents;
	uint64_t now = rs_ticks();

	while (current < currents + count &&
	       (current->device != device || current->metric != reading->metric))
		current++;
	/* Open spans stay in the ring, most of which is for the job's own. */
	if (current == currents + count &&
	    (count == MOST_READINGS || count > rs_tables[RS_SPANS].mask / 8))
		return;
	count += current == currents + count;
	current->put_ticks = now;
	if (current->span && current->value == reading->value)
		return;
	rs_span_end(current->span, now);
	*current = (struct current){ reading->value, now, 0, device, reading->metric };
	current->span = rs_span_add(&(struct rs_span_slot){
		.start = now,
		.value = reading->value,
		.shape = { .name = device, .kind = RS_SPAN_READING, .detail = reading->metric } });
}

void rs_readings_expire(int64_t age_ns)
{
	uint64_t now = rs_ticks();

	for (struct current *current = currents; current < currents + count; current++)
		if (current->span &&
		    (double)(now - current->put_ticks) * rs_ns_per_tick() > (double)age_ns) {
			rs_span_end(current->span, now);
			current->span = 0;
		}
}

void rs_readings_forget(void)
{
	memset(currents, 0, count * sizeof *currents);
	count = 0;
}
