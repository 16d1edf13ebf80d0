#include "probes/nccl/split.h"

#include "probes/nccl/policy.h"

static struct split_algorithm {
	const char *text;
	bool links_end; /* CollNet's transfers start and never stop */
	uint16_t name;
} algorithms[] = {
	{ "TREE", true },           { "NVLS", true },
	{ "NVLS_TREE", true },      { "COLLNET_DIRECT", false },
	{ "COLLNET_CHAIN", false },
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

static void mark(struct rs_nccl_op *op, bool links_end)
{
	if (!op || !RS_LOAD(op->expects_kernels))
		return;
	RS_STORE(op->slot.shape.flags, RS_LOAD(op->slot.shape.flags) | RS_OP_SPLIT);
	RS_STORE(op->awaits_links, links_end && RS_LOAD(rs_nccl_policy.links_end));
}

RS_HOT void rs_split_check_collective(struct rs_nccl_op *op, uint16_t algorithm)
{
	if (algorithm == RS_LOAD(ring_name) || !algorithm)
		return;
	for (size_t i = 0; i < ALGORITHM_COUNT; i++)
		if (RS_LOAD(algorithms[i].name) == algorithm)
			mark(op, algorithms[i].links_end);
}

void rs_split_check_message(struct rs_comm *comm, struct rs_nccl_op *op)
{
	struct rs_p2p_launch *p2p = &comm->p2p;

	if (p2p->has_tasks) {
		mark(rs_nccl_op_find(p2p->first), true);
		mark(op, true);
	}
	p2p->first = op && !p2p->has_tasks ? rs_slot_ref(op) : 0;
	p2p->has_tasks = true;
}
