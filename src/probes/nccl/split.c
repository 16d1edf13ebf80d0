#include "probes/nccl/split.h"

static struct split_algorithm {
	const char *text;
	uint16_t name;
} algorithms[] = {
	{ "TREE" }, { "NVLS" }, { "NVLS_TREE" }, { "COLLNET_DIRECT" }, { "COLLNET_CHAIN" },
};

static uint16_t ring_name;

#define ALGORITHM_COUNT (sizeof algorithms / sizeof *algorithms)

void rs_split_learn_algorithm(const char *text, uint16_t name)
{
	if (strcmp(text, "RING") == 0)
		RS_STORE(ring_name, name);
	for (size_t i = 0; i < ALGORITHM_COUNT; i++)
		if (strcmp(algorithms[i].text, text) == 0)
			RS_STORE(algorithms[i].name, name);
}

static void mark(struct rs_nccl_op *op)
{
	if (op && RS_LOAD(op->expects_kernels))
		RS_STORE(op->slot.shape.flags, RS_LOAD(op->slot.shape.flags) | RS_OP_SPLIT);
}

RS_HOT bool rs_split_is_ring(uint16_t algorithm)
{
	return algorithm && algorithm == RS_LOAD(ring_name);
}

RS_HOT void rs_split_check_collective(struct rs_nccl_op *op, uint16_t algorithm)
{
	if (rs_split_is_ring(algorithm) || !algorithm)
		return;
	for (size_t i = 0; i < ALGORITHM_COUNT; i++)
		if (RS_LOAD(algorithms[i].name) == algorithm)
			mark(op);
}

void rs_split_check_message(struct rs_comm *comm, struct rs_nccl_op *op)
{
	struct rs_p2p_launch *p2p = &comm->p2p;

	if (p2p->has_tasks) {
		mark(rs_nccl_op_find(p2p->first));
		mark(op);
	}
	p2p->first = op && !p2p->has_tasks ? rs_slot_ref(op) : 0;
	p2p->has_tasks = true;
}
