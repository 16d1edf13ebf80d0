#include "model/clock_queue.h"

struct rs_watched_lane {
	uint32_t last_watcher; /* its index plus one; 0 for none */
	uint32_t woken_round;
};

struct rs_lane_watcher {
	uint32_t clock, earlier;
};

void rs_clock_queue_init(struct rs_clock_queue *queue, size_t lane_count)
{
	*queue = (struct rs_clock_queue){ .lanes = RS_NEW(struct rs_watched_lane, lane_count),
					  .round = 1 };
}

void rs_clock_queue_fini(struct rs_clock_queue *queue)
{
	free(queue->lanes);
	RS_CLEAR(queue->watchers);
	RS_CLEAR(queue->queued_ways);
	for (unsigned way = 0; way < RS_CLOCK_WAYS; way++)
		RS_CLEAR(queue->waiting[way]);
}

void rs_clock_queue_watch(struct rs_clock_queue *queue, uint32_t clock, uint32_t lane)
{
	uint32_t *last = &queue->lanes[lane].last_watcher;

	if (*last && queue->watchers.items[*last - 1].clock == clock)
		return;
	*RS_PUSH(queue->watchers) = (struct rs_lane_watcher){ clock, *last };
	*last = (uint32_t)queue->watchers.count;
	while (queue->queued_ways.count <= clock)
		*RS_PUSH(queue->queued_ways) = 0;
}

static void enqueue(struct rs_clock_queue *queue, uint32_t clock)
{
	for (unsigned way = 0; way < RS_CLOCK_WAYS; way++)
		if (!(queue->queued_ways.items[clock] >> way & 1))
			*RS_PUSH(queue->waiting[way]) = clock;
	queue->queued_ways.items[clock] = (1U << RS_CLOCK_WAYS) - 1;
}

void rs_clock_queue_wake(struct rs_clock_queue *queue, uint32_t lane)
{
	struct rs_watched_lane *watched = &queue->lanes[lane];

	if (watched->woken_round == queue->round)
		return;
	watched->woken_round = queue->round;
	for (uint32_t at = watched->last_watcher; at; at = queue->watchers.items[at - 1].earlier)
		enqueue(queue, queue->watchers.items[at - 1].clock);
}

rs_clock_list rs_clock_queue_take(struct rs_clock_queue *queue, unsigned way)
{
	rs_clock_list taken = queue->waiting[way];

	queue->waiting[way] = (rs_clock_list){ 0 };
	queue->round++;
	RS_EACH(clock, taken)
		queue->queued_ways.items[*clock] &= (uint8_t) ~(1U << way);
	return taken;
}
