#include "recorder/group.h"

#include <stdlib.h>
#include <string.h>

#include "recorder/clock.h"
#include "recorder/journal.h"

/* Old NCCL never tells a communicator's size. Untouched counters take no memory. */
#define PEERS_WHEN_UNKNOWN (1 << 16)

static struct rs_live_group *free_groups[32]; /* by the logarithm of their capacity */
static uint32_t last_id;

static unsigned capacity_class(int32_t size)
{
	uint32_t peers = size > 0 && size <= RS_MOST_RANKS ? (uint32_t)size : PEERS_WHEN_UNKNOWN;

	return 32 - (unsigned)__builtin_clz((peers - 1) | 7);
}

static struct rs_live_group *take_group(unsigned size_class)
{
	struct rs_live_group *group = free_groups[size_class];
	size_t counters = (size_t)2 << size_class;

	if (group) {
		free_groups[size_class] = group->next_free;
		for (size_t i = 0; i < counters; i++)
			if (RS_LOAD(group->messages[i]))
				RS_STORE(group->messages[i], 0);
		return group;
	}
	group = calloc(1, sizeof *group + counters * sizeof(uint32_t));
	if (group) {
		group->messages = (uint32_t *)(group + 1);
		group->peer_capacity = 1U << size_class;
	}
	return group;
}

static void give_back(struct rs_live_group *group)
{
	struct rs_live_group **list = &free_groups[__builtin_ctz(group->peer_capacity)];

	RS_STORE(group->id, 0);
	group->next_free = *list;
	*list = group;
}

struct rs_live_group *rs_group_open(const struct rs_group_record *record)
{
	pthread_mutex_lock(&rs_catalog_lock);
	struct rs_live_group *group = take_group(capacity_class(record->size));
	struct rs_catalog_record entry = { .type = RS_CATALOG_GROUP,
					   .id = ++last_id,
					   .group = *record };

	if (group && rs_journal_add_locked(&entry)) {
		RS_STORE(group->forks, rs_recorder_forks());
		RS_STORE(group->size, record->size);
		RS_STORE(group->index, record->index);
		RS_STORE(group->collectives, 0);
		RS_STORE(group->replays, 0);
		RS_STORE(group->is_numbered_by_stream, false);
		RS_STORE(group->id, entry.id);
	} else if (group) {
		give_back(group);
		group = NULL;
	}
	pthread_mutex_unlock(&rs_catalog_lock);
	return group;
}

void rs_group_note(const struct rs_live_group *group, enum rs_group_event event, uint64_t value)
{
	rs_journal_add(&(struct rs_catalog_record){ .type = RS_CATALOG_GROUP_EVENT,
						    .id = RS_LOAD(group->id),
						    .event = event,
						    .value = value });
}

void rs_group_close(struct rs_live_group *group)
{
	if (!group)
		return;
	rs_group_note(group, RS_GROUP_CLOSED, rs_ticks());
	pthread_mutex_lock(&rs_catalog_lock);
	if (RS_LOAD(group->id))
		give_back(group);
	pthread_mutex_unlock(&rs_catalog_lock);
}
