/* Opens a set of tracks: chooses its names, and makes the memory that kernels store to. */
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "probes/device/collector.h"
#include "recorder/names.h"
#include "recorder/recorder.h"
#include "recorder/settings.h"
#include "recorder/warn.h"
#include "ringside/device.cuh"

#define MOST_TRACKS (1U << 16)
#define LEAST_RING_SHIFT 6
/* A set with few tracks needs no more than this share of the budget for each. */
#define FEWEST_SHARES 32

static bool is_listed(const char *name, const char *list)
{
	char pattern[256];

	while (*(list += strspn(list, ", "))) {
		int length = (int)strcspn(list, ",");
		snprintf(pattern, sizeof pattern, "%.*s", length, list);
		if (!fnmatch(pattern, name, 0))
			return true;
		list += length;
	}
	return false;
}

static uint64_t choose(const char *const *names, unsigned count, const char *list)
{
	uint64_t chosen = 0;

	for (unsigned i = 0; i < count; i++)
		if (names[i] && is_listed(names[i], list))
			chosen |= (uint64_t)1 << i;
	if (!chosen)
		rs_warn(RS_TROUBLE_SETTING,
			"RINGSIDE_DEVICE_SPANS=%s matches none of a kernel's span names, such as "
			"'%s'; list names or patterns with commas, or unset it to record all",
			list, names[0] ? names[0] : "");
	return chosen;
}

static uint32_t ring_shift_for(unsigned tracks)
{
	uint64_t events = rs_setting_memory_bytes() / RS_DEVICE_EVENT_BYTES /
			  (tracks > FEWEST_SHARES ? tracks : FEWEST_SHARES);

	return 63 - (uint32_t)__builtin_clzll(events | 1U << LEAST_RING_SHIFT);
}

/* Once CUDA has been offered the rings they stay mapped, as it may have pinned them. */
static const char *start_set(struct rs_device_set *set, ringside_spans *spans,
			     ringside_share_ *share)
{
	size_t bytes = (((size_t)set->track_count << set->ring_shift) + 1) * RS_DEVICE_EVENT_BYTES;
	int device = 0;

	if (!set->tracks || !set->begins)
		return "out of memory";
	set->rings = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	if (set->rings == MAP_FAILED)
		return "out of memory";
	madvise(set->rings, bytes, MADV_DONTFORK);
	spans->rings_ = set->rings;
	const char *failure = share(spans, bytes, &device);
	if (failure)
		return failure;
	set->device = (uint8_t)device;
	return rs_device_collector_add(set) ? "no thread or set is left to collect it" : NULL;
}

/* Returns NULL, or why the set cannot record. */
static const char *open_set(ringside_spans *out, const char *const *names, unsigned name_count,
			    unsigned tracks, ringside_share_ *share)
{
	const char *list = rs_setting("RINGSIDE_DEVICE_SPANS");

	if (list && strcmp(list, "off") == 0)
		return NULL;
	if (!names || name_count - 1 >= RS_MOST_DEVICE_NAMES || tracks - 1 >= MOST_TRACKS)
		return "ringside_spans_open() takes 1 to 64 names and 1 to 65,536 tracks";
	if (rs_device_collector_is_full())
		return "a process may open 64 sets, so open each once and keep it";
	ringside_spans spans = { .chosen_ = choose(names, name_count, list ? list : "*"),
				 .tracks_ = tracks,
				 .ring_shift_ = ring_shift_for(tracks) };
	if (!spans.chosen_)
		return NULL;
	struct rs_device_set set = {
		.track_count = tracks,
		.ring_shift = spans.ring_shift_,
		.name_count = name_count,
		.tracks = calloc(tracks, sizeof *set.tracks),
		.begins = calloc((size_t)tracks * name_count, sizeof *set.begins),
	};
	for (unsigned i = 0; i < name_count; i++)
		set.names[i] = rs_name(names[i]);
	const char *failure = start_set(&set, &spans, share);
	if (failure) {
		free(set.tracks);
		free(set.begins);
	} else {
		*out = spans;
	}
	return failure;
}

void ringside_spans_open_v1_(ringside_spans *spans, const char *const *names, unsigned name_count,
			     unsigned tracks, ringside_share_ *share)
{
	int saved_errno = errno;

	*spans = (ringside_spans){ 0 };
	const char *failure =
		rs_recorder_start() ? open_set(spans, names, name_count, tracks, share) : NULL;
	if (failure)
		rs_warn(RS_TROUBLE_DEVICE,
			"a set of spans inside kernels is not recorded (%s); the job runs on; "
			"RINGSIDE_DEVICE_SPANS=off turns them all off",
			failure);
	errno = saved_errno;
}
