/* A process's stacks, readings and errors; and the node's readings, which one rank made for all. */
#include <string.h>

#include "import/native/process.h"

void rs_process_add_frame(struct rs_process *process, const struct rs_catalog_record *record)
{
	/* Frames are numbered in turn, so any other number is damage. */
	if (record->id == process->frames.count + 1 && record->frame.caller < record->id)
		*RS_PUSH(process->frames) = (struct rs_process_frame){ record->frame };
}

static bool is_our_own(const char *file)
{
	return file && strstr(file, "/ringside/site/");
}

/* Only the frames that a sample uses go into the model, and not the probe's own. */
static const struct rs_frame *frame_of(struct rs_process *process, uint64_t number)
{
	struct rs_process_frame *path[RS_MOST_FRAMES_DEEP], *frames = process->frames.items;
	size_t depth = 0;

	if (number > process->frames.count)
		return NULL;
	for (; number && !frames[number - 1].frame && depth < RS_MOST_FRAMES_DEEP;
	     number = frames[number - 1].record.caller)
		path[depth++] = &frames[number - 1];
	const struct rs_frame *frame = number ? frames[number - 1].frame : NULL;
	while (depth--) {
		const struct rs_frame_record *record = &path[depth]->record;
		const char *file = rs_process_name(process, record->file);
		if (!is_our_own(file))
			frame = rs_model_frame(
				process->model,
				(struct rs_frame){ frame, file,
						   rs_process_name(process, record->function),
						   record->line ? record->line - 1 : 0,
						   .is_system_call = !record->line });
		path[depth]->frame = frame;
	}
	return frame;
}

/*
 * Keeps a rank's first fatal exception, as later ones follow from it; or else its last pending one.
 */
static void add_error(struct rs_process *process, const struct rs_span *span)
{
	struct rs_exception *known = &process->rank.samples.exception;
	bool is_fatal = span->detail;

	if (span->end_ns != RS_NO_TIME || !span->name)
		return;
	if (!known->text || (is_fatal ? !known->is_fatal || span->start_ns < known->raised_ns
				      : !known->is_fatal && span->start_ns > known->raised_ns))
		*known = (struct rs_exception){ span->name, frame_of(process, span->value),
						span->start_ns, is_fatal };
}

void rs_process_add_sample(struct rs_process *process, const struct rs_span *span)
{
	struct rs_samples *samples = &process->rank.samples;
	const struct rs_frame *frame =
		span->kind == RS_SPAN_STACK ? frame_of(process, span->value) : NULL;

	if (frame && span->detail < RS_THREAD_ROLE_COUNT)
		*RS_PUSH(samples->stacks) =
			(struct rs_stack_sample){ span->start_ns, span->end_ns, frame,
						  span->track,    span->detail, span->peer > 0 };
	else if (span->kind == RS_SPAN_READING && span->detail < RS_METRIC_COUNT)
		*RS_PUSH(samples->readings) =
			(struct rs_reading){ span->start_ns, span->end_ns, span->name,
					     (double)span->value, span->detail };
	else if (span->kind == RS_SPAN_ERROR)
		add_error(process, span);
}

/* A kill between two stores, or a crowded ring, leaves a sample open though a later one follows. */
void rs_process_settle_samples(struct rs_process *process)
{
	struct rs_samples *samples = &process->rank.samples;
	struct rs_map next_starts = { 0 };

	rs_samples_sort(samples);
	for (size_t i = samples->stacks.count; i--;) {
		struct rs_stack_sample *stack = &samples->stacks.items[i];
		uint64_t *next_ns = rs_map_at(&next_starts, stack->thread);
		if (*next_ns && stack->end_ns == RS_NO_TIME)
			stack->end_ns = (int64_t)*next_ns;
		*next_ns = (uint64_t)stack->start_ns;
	}
	rs_map_fini(&next_starts);
	/* Another rank may take the node's readings over, so these end with this one. */
	RS_EACH(reading, samples->readings)
		if (reading->end_ns == RS_NO_TIME)
			reading->end_ns = RS_MAX(reading->start_ns, process->rank.last_seen_ns) + 1;
}

static bool is_of_node(const struct rs_reading *reading)
{
	return reading->metric >= RS_METRIC_MEMORY_PRESSURE;
}

static uint64_t node_of(const struct rs_rank *rank)
{
	return rs_hash_mix((uintptr_t)rank->clock, (uintptr_t)rank->host);
}

void rs_native_share_readings(struct rs_model *model)
{
	RS_ARRAY(struct rs_samples) nodes = { 0 };
	struct rs_map numbers = { 0 };

	*RS_PUSH(nodes) = (struct rs_samples){ 0 };
	RS_EACH(rank, model->ranks) {
		size_t number = rs_map_number(&numbers, node_of(rank)), kept = 0;
		while (nodes.count <= number)
			*RS_PUSH(nodes) = (struct rs_samples){ 0 };
		RS_EACH(reading, rank->samples.readings)
			*(is_of_node(reading) ? RS_PUSH(nodes.items[number].readings)
					      : &rank->samples.readings.items[kept++]) = *reading;
		rank->samples.readings.count = kept;
	}
	RS_EACH(rank, model->ranks) {
		/* What a rank died of is read only some seconds later. */
		int64_t until_ns = RS_MAX(rank->last_seen_ns, rank->began_ns) + RS_READING_LAG_NS;
		RS_EACH(reading, nodes.items[rs_map_number(&numbers, node_of(rank))].readings)
			if (reading->end_ns > rank->began_ns && reading->start_ns < until_ns &&
			    (!rs_metric_is_of_gpu(reading->metric) ||
			     reading->device == rank->samples.gpu))
				*RS_PUSH(rank->samples.readings) = *reading;
		rs_samples_sort(&rank->samples);
	}
	RS_EACH(node, nodes)
		rs_samples_fini(node);
	RS_CLEAR(nodes);
	rs_map_fini(&numbers);
}
