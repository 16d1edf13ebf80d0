#include "recorder/outline.h"

#include "store/files.h"

enum {
	SLOWING_REASONS = 0xe8, /* NVML's: heat, the power brake, and the hardware's own slowdown */
	XID_AFTER_A_KILL = 45,
};

static int64_t ns_of(const struct rs_outline *outline, uint64_t ticks)
{
	return outline->monotonic_ns +
	       (int64_t)((double)(int64_t)(ticks - outline->ticks) * outline->ns_per_tick);
}

static struct rs_outline_run *run_at(struct rs_outline *outline, int64_t ns)
{
	size_t at = outline->at_hand;

	while (at && ns < outline->runs[at - 1].end_ns)
		at--;
	while (at < outline->count && ns >= outline->runs[at].end_ns)
		at++;
	outline->at_hand = at;
	return &outline->runs[at];
}

static void join(struct rs_outline_run *run, const struct rs_outline_run *next)
{
	run->end_step = next->end_step;
	run->end_ns = next->end_ns;
	run->longest_ns = run->longest_ns > next->longest_ns ? run->longest_ns : next->longest_ns;
	for (int part = 0; part < RS_OUTLINE_PART_COUNT; part++)
		run->parts_ns[part] += next->parts_ns[part];
	run->troubles |= next->troubles;
}

/*
 * Makes room by joining short neighbouring runs in the older three quarters. Only step counts
 * decide, so all ranks have the same runs. The first step stays apart.
 */
static void coarsen(struct rs_outline *outline)
{
	struct rs_outline_run *runs = outline->runs;
	uint64_t most_steps = 4 * runs[outline->count - 1].end_step / outline->room;
	size_t kept = 1;

	for (size_t i = 1; i <= outline->count; i++, kept++) {
		runs[kept] = runs[i];
		if (i < 3 * outline->count / 4 &&
		    runs[i + 1].end_step - runs[kept - 1].end_step <= most_steps)
			join(&runs[kept], &runs[++i]);
	}
	outline->count = kept - 1;
	outline->at_hand = outline->count;
}

static void end_step(struct rs_outline *outline, const struct rs_span_slot *span)
{
	bool is_own = span->shape.detail != RS_STEP_BY_OPTIMIZER;

	/* The job's first mark starts the count again. */
	if (is_own && !outline->has_own_steps) {
		outline->count = outline->at_hand = 0;
		outline->has_own_steps = true;
	}
	struct rs_outline_run *run = &outline->runs[outline->count];
	if (is_own != outline->has_own_steps || (outline->count && span->value < run[-1].end_step))
		return;
	run->end_step = span->value + 1;
	run->end_ns = ns_of(outline, span->end);
	if (outline->count && run->end_ns < run[-1].end_ns)
		run->end_ns = run[-1].end_ns;
	run->longest_ns = outline->count ? (float)(run->end_ns - run[-1].end_ns) : 0;
	outline->runs[++outline->count] = (struct rs_outline_run){ 0 };
	if (outline->count == outline->room)
		coarsen(outline);
}

/* Adds a share of a span's time to each run of steps that it overlaps. */
static void spread(struct rs_outline *outline, const struct rs_span_slot *span,
		   enum rs_outline_part part, float share, uint32_t troubles)
{
	int64_t at_ns = ns_of(outline, span->start), end_ns = ns_of(outline, span->end);

	for (struct rs_outline_run *run = run_at(outline, at_ns); at_ns < end_ns; run++) {
		int64_t until_ns = run < outline->runs + outline->count && run->end_ns < end_ns
					   ? run->end_ns
					   : end_ns;
		run->parts_ns[part] += share * (float)(until_ns - at_ns);
		run->troubles |= troubles;
		at_ns = until_ns;
	}
}

static bool is_trouble(unsigned metric, uint64_t value)
{
	if (metric == RS_METRIC_GPU_CLOCK_REASONS)
		return value & SLOWING_REASONS;
	return value && ((metric == RS_METRIC_GPU_XID && value != XID_AFTER_A_KILL) ||
			 metric == RS_METRIC_GPU_ECC_ERRORS || metric == RS_METRIC_PORT_DOWNS);
}

void rs_outline_add_span(struct rs_outline *outline, const struct rs_span_slot *span)
{
	unsigned kind = span->shape.kind, metric = span->shape.detail;

	if (!span->end || span->shape.clock != RS_CLOCK_TICKS)
		return;
	if (kind == RS_SPAN_STEP)
		end_step(outline, span);
	else if (kind == RS_SPAN_DATA_LOADER || kind == RS_SPAN_GC)
		spread(outline, span, kind == RS_SPAN_GC ? RS_OUTLINE_GC : RS_OUTLINE_LOADER, 1, 0);
	else if (kind == RS_SPAN_READING && metric <= RS_METRIC_STORAGE_WAIT)
		spread(outline, span, RS_OUTLINE_CPU_WAIT + metric, (float)span->value / 100, 0);
	else if (kind == RS_SPAN_READING && is_trouble(metric, span->value))
		spread(outline, span, RS_OUTLINE_IN_OPS, 0, 1U << metric);
}

void rs_outline_add_op(struct rs_outline *outline, const struct rs_op_slot *op)
{
	float ns = 0;

	if (op->gpu_start_ns && op->gpu_end_ns > op->gpu_start_ns)
		ns = (float)(op->gpu_end_ns - op->gpu_start_ns);
	else if (!op->gpu_start_ns && op->start_ticks && op->end_ticks > op->start_ticks)
		ns = (float)((double)(op->end_ticks - op->start_ticks) * outline->ns_per_tick);
	run_at(outline, ns_of(outline, op->enqueue_ticks))->parts_ns[RS_OUTLINE_IN_OPS] += ns;
}

void rs_outline_write(const struct rs_outline *outline, struct rs_buffer *out)
{
	static const struct rs_outline_run none;
	struct rs_file_header header = rs_file_header_for(RS_FILE_OUTLINE);

	rs_buffer_add(out, &header, sizeof header);
	size_t block = rs_block_begin(out);
	for (size_t i = 0; i < outline->count; i++)
		rs_outline_encode(out, &outline->runs[i], i ? &outline->runs[i - 1] : &none);
	rs_block_end(out, block);
}
