#include "model/samples.h"

#include <string.h>

#include "format/python_files.h"
#include "model/model.h"

const struct rs_frame *rs_model_frame(struct rs_model *model, struct rs_frame frame)
{
	const uint64_t fields[] = { (uintptr_t)frame.caller, (uintptr_t)frame.file,
				    (uintptr_t)frame.function,
				    (uint64_t)frame.line << 1 | frame.is_system_call };
	uint64_t key = rs_hash_bytes(fields, sizeof fields);

	if (frame.caller && frame.caller->depth + 1 >= RS_MOST_FRAMES_DEEP)
		return frame.caller;
	pthread_mutex_lock(&model->lock);
	size_t number = rs_map_number(&model->frame_numbers, key);
	if (number == model->frames.count) {
		frame.depth = frame.caller ? frame.caller->depth + 1 : 0;
		frame.is_users = !frame.is_system_call && rs_file_is_users(frame.file);
		*RS_PUSH(model->frames) = memcpy(RS_NEW(struct rs_frame, 1), &frame, sizeof frame);
	}
	const struct rs_frame *own = model->frames.items[number];
	pthread_mutex_unlock(&model->lock);
	return own;
}

/* Both kinds of sample begin with their start. */
static int compare_starts(const void *left, const void *right)
{
	return RS_COMPARE(*(const int64_t *)left, *(const int64_t *)right);
}

void rs_samples_sort(struct rs_samples *samples)
{
	RS_SORT(samples->stacks, compare_starts);
	RS_SORT(samples->readings, compare_starts);
}

void rs_samples_cut(struct rs_samples *samples, struct rs_interval time)
{
	size_t kept = 0;

	RS_EACH(stack, samples->stacks) {
		if (stack->start_ns >= time.end_ns ||
		    (stack->end_ns != RS_NO_TIME && stack->end_ns <= time.start_ns))
			continue;
		stack->start_ns = RS_MAX(stack->start_ns, time.start_ns);
		stack->end_ns = RS_MIN(stack->end_ns, time.end_ns);
		samples->stacks.items[kept++] = *stack;
	}
	samples->stacks.count = kept;
}

struct rs_samples rs_samples_copy(const struct rs_samples *samples)
{
	struct rs_samples copy = { .exception = samples->exception,
				   samples->gpu,
				   samples->gpu_fault,
				   samples->was_killed_for_memory };

	RS_EACH(stack, samples->stacks)
		*RS_PUSH(copy.stacks) = *stack;
	RS_EACH(reading, samples->readings)
		*RS_PUSH(copy.readings) = *reading;
	return copy;
}

void rs_samples_fini(struct rs_samples *samples)
{
	RS_CLEAR(samples->stacks);
	RS_CLEAR(samples->readings);
}

const struct rs_frame *rs_frame_of_user(const struct rs_frame *frame)
{
	for (const struct rs_frame *outer = frame; outer; outer = outer->caller)
		if (outer->is_users)
			return outer;
	return rs_frame_in_python(frame);
}

const struct rs_frame *rs_frame_named(const struct rs_frame *frame, const char *function)
{
	while (frame && !(frame->function && strcmp(frame->function, function) == 0))
		frame = frame->caller;
	return frame;
}
