/* What each rank's script does: a 1F1B pipeline of tensor-parallel layers, in replicas. */
#include "job.h"

#define FORWARD_NS (600 * US) /* of one layer */
#define LOADER_NS (300 * US)
#define OPTIMIZER_NS (800 * US)
#define CALL_NS (30 * US)
#define ACTIVATION_BYTES (4U << 20)
#define BUCKET_BYTES (24U << 20)

/* The lines of the script. */
enum site {
	SITE_WEIGHTS = 1,
	SITE_FORWARD,
	SITE_EXPERTS,
	SITE_BACKWARD,
	SITE_PIPELINE,
	SITE_BUCKET,
	SITE_NORM,
	SITE_LOSS,
	SITE_OVERFLOW,
};

struct script {
	struct job *job;
	struct rank *rank;
	struct group groups[ROLE_COUNT];
	int64_t work_ns; /* since the last operation */
	int64_t speed_pct;
};

struct group job_group(const struct job *job, int32_t rank, enum role role)
{
	int32_t tensor = (int32_t)job->settings.tensor, data = (int32_t)job->settings.data;
	struct group group = { .stride = 1, .size = role == ROLE_WORLD ? job->size : tensor };

	if (role == ROLE_PIPELINE)
		group = (struct group){ .stride = tensor * data, .size = job->settings.pipeline };
	else if (role == ROLE_DATA || role == ROLE_EXPERT)
		group = (struct group){ .stride = tensor, .size = data };
	group.index = rank / group.stride % group.size;
	group.first = rank - group.index * group.stride;
	return group;
}

int32_t op_receiver(const struct job *job, const struct op *op)
{
	if (op->kind == RS_RECV)
		return -1;
	return group_neighbour(job_group(job, op->rank, op->role), op->toward ? op->toward : 1);
}

int32_t op_sender(const struct job *job, const struct op *op)
{
	if (op->kind == RS_SEND)
		return -1;
	return group_neighbour(job_group(job, op->rank, op->role), op->toward ? op->toward : -1);
}

/* Within one percent. */
static int64_t jittered(struct rank *rank, int64_t ns)
{
	rank->random = rank->random * 6364136223846793005U + 1442695040888963407U;
	return ns + ns * ((int64_t)(rank->random >> 53) - 1024) / 102400;
}

static void compute(struct script *script, int64_t ns)
{
	script->work_ns += jittered(script->rank, ns) * script->speed_pct / 100;
}

/* NULL, and nothing is called, in a group of one. */
static struct op *call(struct script *script, enum site site, enum role role, enum rs_kind kind,
		       uint32_t bytes)
{
	struct rank *rank = script->rank;

	if (script->groups[role].size == 1)
		return NULL;
	rank->host_ns += jittered(rank, CALL_NS);
	struct op *op = RS_PUSH(rank->ops);
	*op = (struct op){
		.enqueue_ns = script->job->settings.style == STYLE_GLOO ? NEVER : rank->host_ns,
		.start_ns = NEVER,
		.end_ns = NEVER,
		.work_ns = script->work_ns,
		.bytes = bytes,
		.rank = rank->number,
		.step = rank->step,
		.kind = kind,
		.role = role,
		.site = site,
	};
	script->work_ns = 0;
	return op;
}

static struct op *message(struct script *script, enum rs_kind kind, int16_t toward)
{
	struct group stages = script->groups[ROLE_PIPELINE];

	if (stages.index + toward < 0 || stages.index + toward >= stages.size)
		return NULL;
	struct op *op = call(script, SITE_PIPELINE, ROLE_PIPELINE, kind, ACTIVATION_BYTES);
	if (op)
		op->toward = toward;
	return op;
}

static void exchange(struct script *script, int16_t toward)
{
	struct op *send = message(script, RS_SEND, toward);

	if (send)
		send->is_batched = true;
	message(script, RS_RECV, toward);
}

static void forward(struct script *script)
{
	const struct settings *settings = &script->job->settings;

	for (int64_t layer = 0; layer < settings->layers; layer++) {
		compute(script, FORWARD_NS);
		call(script, SITE_FORWARD, ROLE_TENSOR, layer % 2 ? RS_ALL_GATHER : RS_ALL_REDUCE,
		     ACTIVATION_BYTES);
	}
	if (settings->all_to_all)
		call(script, SITE_EXPERTS, ROLE_EXPERT, RS_ALL_TO_ALL,
		     (uint32_t)(1 + (script->rank->random >> 58)) << 15);
}

static void reduce_bucket(struct script *script, int64_t bucket)
{
	struct op *op = call(script, SITE_BUCKET, ROLE_DATA, RS_ALL_REDUCE,
			     BUCKET_BYTES - (uint32_t)(bucket % 16 << 20));

	if (op)
		op->is_on_side = script->job->settings.overlap;
}

static void backward(struct script *script, bool is_last)
{
	const struct settings *settings = &script->job->settings;
	int64_t bucket = 0;

	for (int64_t layer = 0; layer < settings->layers; layer++) {
		compute(script, 2 * FORWARD_NS);
		call(script, SITE_BACKWARD, ROLE_TENSOR,
		     layer % 2 ? RS_REDUCE_SCATTER : RS_ALL_REDUCE, ACTIVATION_BYTES);
		while (is_last && settings->overlap &&
		       bucket < settings->buckets * (layer + 1) / settings->layers)
			reduce_bucket(script, bucket++);
	}
}

static void run_pipeline(struct script *script)
{
	struct group stages = script->groups[ROLE_PIPELINE];
	int64_t count = script->job->settings.microbatches;
	int64_t warm_up = RS_MIN(stages.size - stages.index - 1, count), steady = count - warm_up;

	for (int64_t i = 0; i < warm_up; i++) {
		message(script, RS_RECV, -1);
		forward(script);
		message(script, RS_SEND, 1);
	}
	if (steady)
		message(script, RS_RECV, -1);
	for (int64_t i = 1; i <= steady; i++) {
		forward(script);
		exchange(script, 1);
		backward(script, i == count);
		if (i < steady)
			exchange(script, -1);
		else
			message(script, RS_SEND, -1);
	}
	for (int64_t i = 1; i <= warm_up; i++) {
		message(script, RS_RECV, 1);
		backward(script, i == warm_up);
		message(script, RS_SEND, -1);
	}
}

static void update_weights(struct script *script)
{
	const struct settings *settings = &script->job->settings;

	for (int64_t bucket = 0; !settings->overlap && bucket < settings->buckets; bucket++)
		reduce_bucket(script, bucket);
	size_t first = script->rank->ops.count;
	call(script, SITE_NORM, ROLE_TENSOR, RS_ALL_REDUCE, 4);
	call(script, SITE_LOSS, ROLE_DATA, RS_ALL_REDUCE, 8);
	compute(script, OPTIMIZER_NS);
	if (!script->job->settings.chained)
		call(script, SITE_OVERFLOW, ROLE_WORLD, RS_ALL_REDUCE, 4);
	script->rank->ops.items[first].joins_side = true;
}

static void spend(struct rank *rank, enum rs_span_kind kind, int64_t ns)
{
	*RS_PUSH(rank->spans) =
		(struct host_span){ rank->host_ns, rank->host_ns + ns, rank->step, kind };
	rank->host_ns += ns;
}

static void prepare_batch(struct script *script)
{
	const struct job *job = script->job;
	struct rank *rank = script->rank;
	int64_t delay_ns = job->settings.delay_us * US, loader_ns = jittered(rank, LOADER_NS);

	if (straggler_strikes(job, STRAGGLER_LOADER, rank->number, rank->step))
		loader_ns += delay_ns;
	spend(rank, RS_SPAN_DATA_LOADER, loader_ns);
	if (straggler_strikes(job, STRAGGLER_GC, rank->number, rank->step))
		spend(rank, RS_SPAN_GC, delay_ns);
	if (straggler_strikes(job, STRAGGLER_HOST, rank->number, rank->step))
		rank->host_ns += delay_ns;
	script->speed_pct = 100;
	if (straggler_strikes(job, STRAGGLER_GPU, rank->number, rank->step))
		script->speed_pct += job->settings.slowdown_pct;
}

static void number_ops(struct rank *rank)
{
	RS_EACH(op, rank->ops)
		op->seq = op->toward ? ++rank->messages[op->kind == RS_SEND][op->toward > 0]
				     : ++rank->collectives[op->role];
}

void program_issue(struct job *job, struct rank *rank)
{
	struct script script = { .job = job, .rank = rank };
	int64_t end = RS_MIN(rank->step + job->settings.sync_every, job->settings.steps);

	for (enum role role = 0; role < ROLE_COUNT; role++)
		script.groups[role] = job_group(job, rank->number, role);
	rank->ops.count = rank->spans.count = 0;
	if (!rank->collectives[ROLE_WORLD]) {
		call(&script, SITE_WEIGHTS, ROLE_WORLD, RS_BROADCAST, BUCKET_BYTES);
		end = 0;
	}
	rank->main.free_ns = rank->host_ns;
	while (rank->step < end && !rank->is_halted) {
		size_t first = rank->ops.count;
		prepare_batch(&script);
		if (job->settings.style == STYLE_GLOO)
			rank->main.free_ns = rank->host_ns;
		run_pipeline(&script);
		update_weights(&script);
		fault_plant(job, rank, first);
		/* The last step is marked once the host has waited for its loss. */
		if (rank->step + 1 < end && !rank->is_halted) {
			rank->host_ns += CALL_NS;
			spend(rank, RS_SPAN_STEP, 0);
		}
		rank->step++;
	}
	number_ops(rank);
}
