/* An operation for each of NCCL's kernels. */
#include "import/nccl_names.h"
#include "import/nsys/export.h"

/* Of "ncclDevKernel_AllReduce_Sum_f32_RING_LL(...)". */
static enum rs_kind kind_of_kernel(const char *name)
{
	const char *word = strstr(name, "Kernel_");

	word = word ? word + strlen("Kernel_") : "";
	return rs_kind_of_nccl_function((struct rs_slice){ word, strcspn(word, "_(<") });
}

static int compare_launches(const void *left, const void *right)
{
	const struct rs_nsys_launch *a = left, *b = right;

	return a->thread != b->thread ? RS_COMPARE(a->thread, b->thread)
				      : RS_COMPARE(a->called_ns, b->called_ns);
}

static int compare_hints(const void *left, const void *right)
{
	const struct rs_nsys_hint *a = left, *b = right;

	return a->thread != b->thread ? RS_COMPARE(a->thread, b->thread)
				      : RS_COMPARE(a->start_ns, b->start_ns);
}

/* A bit for each kind that the thread has called since its last launch. */
static unsigned take_hints(const struct rs_nsys_export *export, const struct rs_nsys_launch *launch,
			   size_t *next)
{
	struct rs_nsys_hint until = { launch->thread, launch->called_ns };
	unsigned kinds = 0;

	for (;
	     *next < export->hints.count && compare_hints(&export->hints.items[*next], &until) <= 0;
	     ++*next)
		if (export->hints.items[*next].thread == launch->thread)
			kinds |= 1U << export->hints.items[*next].kind;
	return kinds;
}

/* A kernel's name is only that of the function that it was specialised for, so a range is surer. */
static enum rs_kind kind_of(const char *kernel, unsigned hinted_kinds)
{
	enum rs_kind named = kind_of_kernel(kernel);

	if (!named && hinted_kinds & 1U << RS_ALL_TO_ALL)
		return RS_ALL_TO_ALL;
	return __builtin_popcount(hinted_kinds) == 1 ? (enum rs_kind)__builtin_ctz(hinted_kinds)
						     : named;
}

static int compare_ops(const void *left, const void *right)
{
	const struct rs_op *a = left, *b = right;

	return a->start_ns != b->start_ns ? RS_COMPARE(a->start_ns, b->start_ns)
					  : RS_COMPARE(a->seq, b->seq);
}

static void add_op(struct rs_nsys_export *export, const struct rs_nsys_launch *launch,
		   unsigned hinted_kinds, struct rs_map *memberships)
{
	struct rs_nsys_gpu *gpu = &export->gpus.items[launch->gpu];
	const struct rs_span *span = &gpu->rank.spans.items[launch->span];
	uint64_t *membership = rs_map_at(memberships, (uint64_t)launch->gpu << 32 | span->track);

	if (!*membership) {
		*RS_PUSH(gpu->rank.memberships) =
			(struct rs_membership){ .name = rs_model_format(export->model, "stream %u",
									span->track),
						.backend = rs_model_string(export->model, "nccl"),
						.index = -1,
						.device = gpu->device,
						.closed_ns = RS_NO_TIME };
		*membership = gpu->rank.memberships.count;
	}
	struct rs_call call = { .membership = (uint32_t)*membership - 1,
				.peer = -1,
				.stream = span->track + 1,
				.kind = kind_of(span->name, hinted_kinds) };
	*RS_PUSH(gpu->rank.ops) = (struct rs_op){
		.enqueue_ns = RS_MIN(launch->called_ns, span->start_ns),
		.start_ns = span->start_ns,
		.end_ns = span->end_ns,
		.bytes = RS_NO_BYTES,
		.seq = launch->span, /* until they are sorted */
		.call = rs_rank_add_call(&gpu->rank, &call),
		.state = RS_DONE,
		.source = RS_SOURCE_KERNEL,
	};
}

void rs_nsys_make_ops(struct rs_nsys_export *export)
{
	struct rs_map memberships = { 0 };
	size_t next_hint = 0;

	RS_SORT(export->launches, compare_launches);
	RS_SORT(export->hints, compare_hints);
	RS_EACH(launch, export->launches)
		add_op(export, launch, take_hints(export, launch, &next_hint), &memberships);
	RS_EACH(gpu, export->gpus) {
		RS_SORT(gpu->rank.ops, compare_ops);
		RS_EACH(op, gpu->rank.ops) {
			gpu->rank.spans.items[op->seq].op = (uint32_t)(op - gpu->rank.ops.items);
			op->seq = 0;
		}
	}
	rs_map_fini(&memberships);
}
