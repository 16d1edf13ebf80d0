#include "model/model.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/pool.h"

enum {
	LONGEST_FORMATTED = 2048,
	MOST_CALLS = 1 << 23,
	MOST_WARNINGS_OF_A_CODE = 20
};

struct rs_model *rs_model_create(void)
{
	struct rs_model *model = RS_NEW(struct rs_model, 1);

	model->strings = rs_pool_create();
	pthread_mutex_init(&model->lock, NULL);
	return model;
}

void rs_model_close(struct rs_model *model)
{
	if (!model)
		return;
	RS_EACH(rank, model->ranks)
		rs_rank_fini(rank);
	RS_EACH(group, model->groups)
		free(group->members);
	RS_EACH(frame, model->frames)
		free(*frame);
	free((void *)model->frames.items);
	rs_map_fini(&model->frame_numbers);
	RS_CLEAR(model->ranks);
	RS_CLEAR(model->groups);
	RS_CLEAR(model->lanes);
	RS_CLEAR(model->warnings);
	RS_CLEAR(model->statements.all);
	rs_pool_close(model->strings);
	pthread_mutex_destroy(&model->lock);
	free(model);
}

const char *rs_model_string(struct rs_model *model, const char *text)
{
	return text ? rs_pool_add(model->strings, text, strlen(text)) : NULL;
}

__attribute__((format(printf, 2, 0))) static const char *formatted(struct rs_model *model,
								   const char *format, va_list args)
{
	char text[LONGEST_FORMATTED];

	vsnprintf(text, sizeof text, format, args);
	return rs_model_string(model, text);
}

const char *rs_model_format(struct rs_model *model, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	const char *text = formatted(model, format, args);
	va_end(args);
	return text;
}

void rs_model_warn(struct rs_model *model, const char *code, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	struct rs_warning warning = { rs_model_string(model, code),
				      formatted(model, format, args) };
	va_end(args);

	size_t alike = 0;
	bool repeated = false;
	pthread_mutex_lock(&model->lock);
	RS_EACH(known, model->warnings) {
		alike += known->code == warning.code;
		repeated |= known->code == warning.code && known->message == warning.message;
	}
	if (alike == MOST_WARNINGS_OF_A_CODE)
		warning.message = rs_model_format(model, "more '%s' warnings are not shown", code);
	if (!repeated && alike <= MOST_WARNINGS_OF_A_CODE)
		*RS_PUSH(model->warnings) = warning;
	pthread_mutex_unlock(&model->lock);
}

void rs_model_add_rank(struct rs_model *model, struct rs_rank *rank)
{
	rs_map_fini(&rank->call_numbers);
	if (rank->ops.capacity > rank->ops.count) {
		rank->ops.capacity = rank->ops.count;
		rank->ops.items = rs_resize(rank->ops.items, rank->ops.count, sizeof(struct rs_op));
	}
	pthread_mutex_lock(&model->lock);
	*RS_PUSH(model->ranks) = *rank;
	pthread_mutex_unlock(&model->lock);
	rs_rank_init(rank);
}

void rs_rank_init(struct rs_rank *rank)
{
	*rank = (struct rs_rank){
		.rank = -1,
		.began_ns = RS_NO_TIME,
		.last_seen_ns = RS_NO_TIME,
		.last_beat_ns = RS_NO_TIME,
		.clock_offset_ns = NAN,
		.clock_error_ns = NAN,
	};
}

void rs_rank_fini(struct rs_rank *rank)
{
	RS_CLEAR(rank->ops);
	RS_CLEAR(rank->calls);
	RS_CLEAR(rank->memberships);
	RS_CLEAR(rank->spans);
	RS_CLEAR(rank->steps);
	RS_CLEAR(rank->links);
	RS_CLEAR(rank->outline);
	rs_samples_fini(&rank->samples);
	RS_CLEAR(rank->settings);
	RS_CLEAR(rank->versions);
	RS_CLEAR(rank->transports);
	rs_map_fini(&rank->call_numbers);
}

#define FORGET(member) memset(&(member), 0, sizeof(member))

struct rs_rank rs_rank_without_arrays(const struct rs_rank *rank)
{
	struct rs_rank copy = *rank;

	FORGET(copy.ops), FORGET(copy.calls), FORGET(copy.memberships), FORGET(copy.spans);
	FORGET(copy.steps), FORGET(copy.links), FORGET(copy.outline), FORGET(copy.samples);
	FORGET(copy.settings), FORGET(copy.versions), FORGET(copy.transports),
		FORGET(copy.call_numbers);
	return copy;
}

uint32_t rs_rank_add_call(struct rs_rank *rank, const struct rs_call *call)
{
	const uint64_t fields[] = {
		(uintptr_t)call->site,
		(uintptr_t)call->algorithm,
		(uintptr_t)call->protocol,
		(uint64_t)call->membership << 32 | (uint32_t)call->peer,
		(uint64_t)call->stream << 32 | (uint32_t)call->kind << 24 |
			(uint32_t)call->dtype << 16 | (uint32_t)call->channels << 8 |
			(uint32_t)call->is_share << 4 | (uint32_t)call->is_detached << 3 |
			(uint32_t)call->had_links << 2 | (uint32_t)call->is_witnessed << 1 |
			call->replayed,
	};
	uint64_t *number = rs_map_at(&rank->call_numbers, rs_hash_bytes(fields, sizeof fields));

	if (!*number) {
		if (rank->calls.count < MOST_CALLS)
			*RS_PUSH(rank->calls) = *call;
		*number = rank->calls.count;
	}
	return (uint32_t)(*number - 1);
}

void rs_rank_add_transport(struct rs_rank *rank, const char *transport)
{
	RS_EACH(known, rank->transports)
		if (*known == transport)
			return;
	*RS_PUSH(rank->transports) = transport;
}

uint64_t rs_rank_lost_ops(const struct rs_rank *rank)
{
	return rank->unread_ops + rank->lost[RS_LOST_OPS_OVERWRITTEN] +
	       rank->lost[RS_LOST_OPS_NO_SLOT] + rank->lost[RS_LOST_OPS_DISK_LIMIT] +
	       rank->lost[RS_LOST_OPS_DAMAGED];
}

struct rs_interval rs_rank_extent(const struct rs_rank *rank)
{
	struct rs_interval extent = { RS_NO_TIME, RS_NO_TIME };

	RS_EACH(op, rank->ops) {
		rs_extent_cover(&extent, op->enqueue_ns);
		rs_extent_cover(&extent, op->start_ns);
		rs_extent_cover(&extent, op->end_ns);
	}
	RS_EACH(span, rank->spans) {
		rs_extent_cover(&extent, span->start_ns);
		rs_extent_cover(&extent, span->end_ns);
	}
	return extent;
}
