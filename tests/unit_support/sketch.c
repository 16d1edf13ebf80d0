#include "unit_support/sketch.h"

#include <sys/mman.h>
#include <unistd.h>

#include "model/label.h"

struct rs_model *sketch_model(const char *group, int ranks, uint32_t collectives)
{
	struct rs_model *model = rs_model_create();
	int32_t *members = RS_NEW(int32_t, (size_t)ranks);

	for (int i = 0; i < ranks; i++) {
		struct rs_rank rank;
		rs_rank_init(&rank);
		rank.rank = members[i] = i;
		rs_model_add_rank(model, &rank);
	}
	*RS_PUSH(model->groups) = (struct rs_group){
		.name = group, .backend = "nccl", .size = ranks, .members = members
	};
	model->groups.items->label =
		rs_model_string(model, rs_group_make_label(model->groups.items).text);
	*RS_PUSH(model->lanes) = (struct rs_lane){
		.sender = -1, .receiver = -1, .first_seq = 1, .count = collectives
	};
	model->instance_count = collectives;
	return model;
}

struct rs_op *sketch_op(struct rs_model *model, int rank, unsigned kind, uint32_t seq,
			uint64_t bytes, int64_t start_ns, int64_t end_ns)
{
	struct rs_rank *owner = &model->ranks.items[rank];
	struct rs_call call = {
		.kind = (uint8_t)kind,
		.peer = rs_kind_is_p2p(kind) ? !rank : -1,
		.lane = rs_kind_is_p2p(kind) ? RS_NONE : 0,
		.first_seq = 1,
		.seq_count = rs_kind_is_p2p(kind) ? 0 : model->lanes.items->count,
	};
	struct rs_op *op = RS_PUSH(owner->ops);

	if (!owner->memberships.count)
		*RS_PUSH(owner->memberships) = (struct rs_membership){ .index = rank,
								       .device = -1,
								       .closed_ns = RS_NO_TIME };
	*op = (struct rs_op){
		.enqueue_ns = SKETCH_EPOCH_NS + start_ns,
		.start_ns = SKETCH_EPOCH_NS + start_ns,
		.end_ns = SKETCH_EPOCH_NS + end_ns,
		.bytes = bytes,
		.seq = seq,
		.call = rs_rank_add_call(owner, &call),
		.state = RS_DONE,
		.source = RS_SOURCE_KERNEL,
	};
	return op;
}

struct rs_span *sketch_span(struct rs_model *model, int rank, unsigned kind, int64_t start_ns,
			    int64_t end_ns)
{
	struct rs_span *span = RS_PUSH(model->ranks.items[rank].spans);

	*span = (struct rs_span){
		.start_ns = SKETCH_EPOCH_NS + start_ns,
		.end_ns = SKETCH_EPOCH_NS + end_ns,
		.op = RS_NONE,
		.kind = (uint8_t)kind,
	};
	return span;
}

int64_t sketch_below(int64_t limit)
{
	static uint64_t draws;

	return (int64_t)(rs_hash_mix(2, draws++) % (uint64_t)limit);
}

struct rs_out *sketch_capture(void)
{
	struct rs_out *out = rs_out_stdout();

	out->fd = memfd_create("capture", 0);
	out->colour = false;
	return out;
}

const char *sketch_captured(struct rs_out *out)
{
	static char *text;
	struct rs_error error;
	int fd = out->fd;

	assert_int_equal(rs_out_close(out, &error), 0);
	size_t length = (size_t)lseek(fd, 0, SEEK_END);
	free(text);
	text = rs_alloc(length + 1, 1);
	assert_int_equal(pread(fd, text, length, 0), length);
	close(fd);
	return text;
}
