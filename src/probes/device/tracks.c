#include "probes/device/tracks.h"

#include "recorder/entries.h"
#include "recorder/warn.h"
#include "ringside/device.cuh"

#define LOW_BITS(count) (((uint64_t)1 << (count)) - 1)
#define LAP_MASK LOW_BITS(RINGSIDE_NAME_SHIFT_)

static struct rs_device_begin *begin_of(const struct rs_device_set *set, uint32_t index,
					unsigned name)
{
	return &set->begins[(size_t)index * set->name_count + name];
}

/* A span is two events, and is counted as soon as either is lost. */
static void lose_events(struct rs_device_track *track, uint64_t count)
{
	uint64_t counted = (track->lost_events + 1) / 2;

	track->lost_events += count;
	rs_count_loss(RS_LOST_DEVICE_SPANS, (int64_t)((track->lost_events + 1) / 2 - counted));
}

static rs_ref add_span(const struct rs_device_set *set, uint32_t index, unsigned name,
		       uint64_t end_ns)
{
	const struct rs_device_begin *begin = begin_of(set, index, name);

	rs_recorder_await_span_room();
	return rs_span_add(&(struct rs_span_slot){ .start = begin->gpu_ns,
						   .end = end_ns,
						   .value = begin->bytes,
						   .shape = { .track = index,
							      .peer = set->number,
							      .name = set->names[name],
							      .kind = RS_SPAN_DEVICE,
							      .detail = set->device,
							      .clock = RS_CLOCK_GPU } });
}

/* These spans' ends will never be known, and left open they would look like a hang. */
static void abandon(struct rs_device_set *set, uint32_t index, uint64_t names)
{
	struct rs_device_track *track = &set->tracks[index];

	for (uint64_t bits = names & track->shown; bits; bits &= bits - 1) {
		rs_ref ref = begin_of(set, index, (unsigned)__builtin_ctzll(bits))->slot;
		void *slot = rs_table_find(RS_SPANS, ref);
		if (slot)
			rs_slot_cancel(slot, ref);
	}
	lose_events(track, (uint64_t)__builtin_popcountll(names));
	track->open &= ~names;
	track->shown &= ~names;
}

static void take_event(struct rs_device_set *set, uint32_t index, uint64_t gpu_ns, uint64_t what)
{
	struct rs_device_track *track = &set->tracks[index];
	unsigned name = (what >> RINGSIDE_NAME_SHIFT_) % RS_MOST_DEVICE_NAMES;
	uint64_t bit = (uint64_t)1 << name;

	if (!(what >> RINGSIDE_END_SHIFT_ & 1) && name < set->name_count) {
		if (track->open & bit) {
			abandon(set, index, bit);
			lose_events(track, 1); /* the end that never came */
		}
		*begin_of(set, index, name) =
			(struct rs_device_begin){ gpu_ns, what >> RINGSIDE_BYTES_SHIFT_ };
		track->open |= bit;
		return;
	}
	if (track->shown & bit)
		rs_span_end(begin_of(set, index, name)->slot, gpu_ns);
	else if (track->open & bit)
		add_span(set, index, name, gpu_ns);
	else
		lose_events(track, 1);
	track->open &= ~bit;
	track->shown &= ~bit;
}

static void show_open_spans(struct rs_device_set *set, uint32_t index)
{
	struct rs_device_track *track = &set->tracks[index];

	for (uint64_t bits = track->open & ~track->shown; bits; bits &= bits - 1) {
		unsigned name = (unsigned)__builtin_ctzll(bits);
		begin_of(set, index, name)->slot = add_span(set, index, name, 0);
	}
	track->shown = track->open;
}

/* Skips and takes at most a ring's worth each, so that a busy track cannot starve the others. */
static bool collect_track(struct rs_device_set *set, uint32_t index)
{
	struct rs_device_track *track = &set->tracks[index];
	const uint64_t *ring = &set->rings[(size_t)index * 2 << set->ring_shift];
	uint64_t mask = LOW_BITS(set->ring_shift), newest_ns = 0;

	for (uint64_t step = 0; step <= 2 * mask + 2; step++) {
		const uint64_t *event = &ring[2 * (track->cursor & mask)];
		uint64_t what = RS_ACQUIRE(event[1]), when = RS_ACQUIRE(event[0]);
		uint64_t laps_ahead = (what - (track->cursor >> set->ring_shift) - 1) & LAP_MASK;
		if (laps_ahead > LAP_MASK / 2 || (what ^ when) & LOW_BITS(RINGSIDE_TIME_SHIFT_))
			break;
		if (laps_ahead) {
			/* On to the oldest event that may be left: the one after this slot's. */
			uint64_t skipped = ((laps_ahead - 1) << set->ring_shift) + 1;
			abandon(set, index, track->open);
			lose_events(track, skipped);
			track->cursor += skipped;
			continue;
		}
		newest_ns = rs_device_clock_widen(set->clock, when >> RINGSIDE_TIME_SHIFT_);
		take_event(set, index, newest_ns, what);
		track->cursor++;
	}
	if (!newest_ns)
		return false;
	rs_device_clock_saw(set->clock, set->device, newest_ns);
	show_open_spans(set, index);
	return true;
}

bool rs_device_set_collect(struct rs_device_set *set)
{
	uint64_t stray = RS_LOAD(set->rings[(size_t)set->track_count * 2 << set->ring_shift]);
	bool has_news = false;

	for (uint32_t index = 0; index < set->track_count; index++)
		has_news |= collect_track(set, index);
	if (stray)
		rs_warn(RS_TROUBLE_DEVICE_TRACKS,
			"a kernel asked for track %llu of a set that has %u, and those spans are "
			"not "
			"recorded; give ringside_spans_open() a track for each block",
			(unsigned long long)stray, set->track_count);
	return has_news;
}
