/*
 * Operations alike in group, kind, peer and size have one signature. A signature anchors when most
 * stretches between its occurrences hold the same signatures. The slowest anchor is the step, as
 * layers and micro-batches repeat within it. Signatures that carry next to nothing are logging, and
 * set no anchor unless they are all that their group does.
 */
#include "model/step_period.h"

#include <math.h>

#include "base/intervals.h"
#include "base/stats.h"

enum {
	LEAST_ANCHORS = 3,
	MOST_LIGHT_BYTES = 4096,
	LIGHT_RATIO = 64,      /* the mean operation is this much larger than a light one */
	MINOR_KIND_RATIO = 20, /* likewise a group's bytes and those of an occasional kind */
	PAUSE_RATIO = 4,       /* a pause between bursts, and the spacing within one */
	QUEUED_NS = 20000, /* operations that queue behind each other are about this far apart */
	MOST_STRAY_ANCHORS = 8, /* in a row */
};

struct signature {
	uint32_t count, first, last, longest_absence; /* in operations */
	uint32_t membership;
	uint8_t kind;
	bool is_light, is_steady;
	double bytes;
	uint32_t *places_end;
};

struct traffic {
	double bytes, bytes_of_kind[RS_KIND_COUNT];
	const struct signature *commonest;
	bool is_steady;
};

struct reading {
	const struct rs_rank *rank;
	bool heeds_sizes;
	double light_bytes;
	RS_ARRAY(struct signature) signatures;
	uint32_t *signature_of_op;
	struct traffic *traffic; /* by membership */
	uint32_t *sums;          /* of the hashes of the steady operations before each place */
	uint32_t *places; /* of each signature's operations among the steady ones, side by side */
};

static uint32_t find_signature(struct reading *reading, struct rs_map *numbers,
			       const struct rs_op *op)
{
	const struct rs_call *call = rs_op_call(reading->rank, op);
	bool is_light = (double)op->bytes < reading->light_bytes;
	bool by_size = reading->heeds_sizes && call->kind != RS_ALL_TO_ALL;
	uint64_t key = rs_hash_mix((uint64_t)call->membership << 32 | (uint32_t)call->peer,
				   call->kind * 2U + is_light);
	size_t number = rs_map_number(numbers, rs_hash_mix(key, by_size ? op->bytes : 0));

	if (number == reading->signatures.count)
		*RS_PUSH(reading->signatures) = (struct signature){
			.membership = call->membership,
			.kind = call->kind < RS_KIND_COUNT ? call->kind : RS_KIND_UNKNOWN,
			.is_light = is_light,
		};
	return (uint32_t)number;
}

static void read_signatures(struct reading *reading)
{
	const struct rs_rank *rank = reading->rank;
	uint32_t *previous = RS_NEW(uint32_t, rank->calls.count); /* a call's last operation + 1 */
	struct rs_map numbers = { 0 };

	RS_RESERVE(reading->signatures, rank->calls.count);
	for (uint32_t i = 0; i < rank->ops.count; i++) {
		const struct rs_op *op = &rank->ops.items[i];
		uint32_t before = previous[op->call];
		reading->signature_of_op[i] =
			before && rank->ops.items[before - 1].bytes == op->bytes
				? reading->signature_of_op[before - 1]
				: find_signature(reading, &numbers, op);
		previous[op->call] = i + 1;
		struct signature *signature =
			&reading->signatures.items[reading->signature_of_op[i]];
		if (!signature->count++)
			signature->first = signature->last = i;
		signature->longest_absence =
			RS_MAX(signature->longest_absence, i - signature->last);
		signature->last = i;
		signature->bytes += op->bytes == RS_NO_BYTES ? 1 : (double)op->bytes + 1;
	}
	rs_map_fini(&numbers);
	free(previous);
}

static bool recurs_throughout(const struct signature *signature, size_t op_count)
{
	double reach = (double)(signature->last - signature->first) * signature->count /
		       fmax(signature->count - 1, 1);

	return signature->count >= LEAST_ANCHORS && 2 * reach >= (double)op_count &&
	       signature->longest_absence <= op_count / 2;
}

static void choose_steady_signatures(struct reading *reading)
{
	size_t op_count = reading->rank->ops.count;

	RS_EACH(signature, reading->signatures) {
		struct traffic *traffic = &reading->traffic[signature->membership];
		if (!recurs_throughout(signature, op_count))
			continue;
		signature->is_steady = !signature->is_light;
		traffic->bytes += signature->bytes;
		traffic->bytes_of_kind[signature->kind] += signature->bytes;
		if (!traffic->commonest || signature->count > traffic->commonest->count)
			traffic->commonest = signature;
	}
	RS_EACH(signature, reading->signatures) {
		struct traffic *traffic = &reading->traffic[signature->membership];
		signature->is_steady &=
			traffic->bytes_of_kind[signature->kind] * MINOR_KIND_RATIO >=
			traffic->bytes;
		traffic->is_steady |= signature->is_steady;
	}
}

static void place_signatures(struct reading *reading, struct rs_places *steady)
{
	uint32_t *places = reading->places;

	RS_EACH(signature, reading->signatures) {
		signature->places_end = places;
		places += signature->count;
	}
	steady->count = 0;
	RS_RESERVE(*steady, reading->rank->ops.count);
	for (uint32_t i = 0; i < reading->rank->ops.count; i++) {
		struct signature *signature =
			&reading->signatures.items[reading->signature_of_op[i]];
		*signature->places_end++ = (uint32_t)steady->count;
		if (!signature->is_steady)
			continue;
		reading->sums[steady->count + 1] =
			reading->sums[steady->count] +
			(uint32_t)rs_hash_mix(1, reading->signature_of_op[i]);
		steady->items[steady->count++] = i;
	}
}

/*
 * The length of the stretches between anchors, if most of them hold the same signatures; or else 0.
 */
static uint32_t usual_period(const uint32_t *sums, const struct rs_places *anchors)
{
	const uint32_t *at = anchors->items;
	uint32_t content = 0, period = 0;
	size_t lead = 0, votes = 0;

	if (anchors->count < LEAST_ANCHORS)
		return 0;
	for (size_t i = 1; i < anchors->count; i++) {
		if (!lead) {
			content = sums[at[i]] - sums[at[i - 1]];
			period = at[i] - at[i - 1];
		}
		lead = sums[at[i]] - sums[at[i - 1]] == content ? lead + 1 : lead - 1;
	}
	for (size_t i = 1; i < anchors->count; i++)
		votes += sums[at[i]] - sums[at[i - 1]] == content;
	return 2 * votes > anchors->count - 1 ? period : 0;
}

/* Of an operation that repeats in bursts, such as once a layer, keeps each burst's first. */
static void keep_first_of_bursts(struct rs_places *anchors)
{
	size_t count = anchors->count - 1, longer = 0, kept = 1;
	double *distances = RS_NEW(double, count), excess = 0;
	uint32_t *at = anchors->items;

	for (size_t i = 0; i < count; i++)
		distances[i] = at[i + 1] - at[i];
	double usual = rs_quantile(distances, count, 0.5);
	for (size_t i = 0; i < count; i++)
		if (distances[i] > usual)
			distances[longer++] = distances[i];
	double between = rs_quantile(distances, longer, 0.5);
	free(distances);
	excess = (between - usual) * (double)(longer + 1);
	if (longer + 1 < LEAST_ANCHORS || 5 * excess < at[count] - at[0])
		return;
	for (uint32_t i = 1, before = at[0]; i <= count; i++) {
		uint32_t place = at[i];
		if (place - before >= between)
			at[kept++] = place;
		before = place;
	}
	anchors->count = kept;
}

static void offer(struct rs_step_period *pattern, const uint32_t *sums, struct rs_places *anchors)
{
	uint32_t period = usual_period(sums, anchors);

	if (period > pattern->period) {
		struct rs_places shorter = pattern->anchors;
		pattern->anchors = *anchors;
		pattern->period = period;
		*anchors = shorter;
	}
}

static void offer_signature(struct rs_step_period *pattern, const uint32_t *sums,
			    const struct signature *signature)
{
	struct rs_places anchors = { 0 };

	for (const uint32_t *at = signature->places_end - signature->count;
	     at < signature->places_end; at++)
		if (!anchors.count || *at != at[-1])
			*RS_PUSH(anchors) = *at;
	if (anchors.count >= LEAST_ANCHORS)
		keep_first_of_bursts(&anchors);
	offer(pattern, sums, &anchors);
	RS_CLEAR(anchors);
}

static void offer_signatures(struct rs_step_period *pattern, const struct reading *reading)
{
	uint32_t rarest = UINT32_MAX;
	size_t heavy_groups = 0;

	for (size_t i = 0; i < reading->rank->memberships.count; i++) {
		const struct traffic *traffic = &reading->traffic[i];
		heavy_groups += traffic->is_steady && !rs_kind_is_p2p(traffic->commonest->kind);
	}
	RS_EACH(signature, reading->signatures)
		if (signature->is_steady)
			rarest = RS_MIN(rarest, signature->count);
	RS_EACH(signature, reading->signatures) {
		const struct traffic *traffic = &reading->traffic[signature->membership];
		/* Of two groups that move data, one moves the gradients: that is the step. */
		bool speaks_for_group =
			!traffic->is_steady && signature == traffic->commonest && heavy_groups < 2;
		if (speaks_for_group || (signature->is_steady && signature->count / 4 <= rarest))
			offer_signature(pattern, reading->sums, signature);
	}
}

typedef double spacing(const struct rs_op *before, const struct rs_op *op);

static double between_issues_ns(const struct rs_op *before, const struct rs_op *op)
{
	return rs_op_issued_ns(before) == RS_NO_TIME
		       ? 0
		       : (double)rs_elapsed_ns(rs_op_issued_ns(before), rs_op_issued_ns(op));
}

/*
 * The idle time before an operation. Without enqueue times, it shows pauses better than starts do.
 */
static double idle_ns(const struct rs_op *before, const struct rs_op *op)
{
	return op->enqueue_ns != RS_NO_TIME || before->end_ns == RS_NO_TIME
		       ? 0
		       : fmax((double)rs_elapsed_ns(before->end_ns, op->start_ns), QUEUED_NS);
}

/*
 * A busy host also pauses within a burst, and one that catches up not at all between two. From a
 * whole period on, anchors are put wherever whole periods lead to a later one, or to the end.
 */
static void even_out(struct rs_step_period *pattern)
{
	const uint32_t *at = pattern->anchors.items, period = pattern->period;
	size_t first = 0, count = pattern->anchors.count;
	struct rs_places even = { 0 };

	while (first + 2 < count &&
	       (at[first + 1] - at[first] != period || at[first + 2] - at[first + 1] != period))
		first++;
	if (first + 2 >= count)
		return;
	for (uint32_t place = at[first] % period; place < at[first]; place += period)
		if (place + period > at[0])
			*RS_PUSH(even) = place;
	*RS_PUSH(even) = at[first];
	for (size_t i = first + 1; i < count; i++) {
		uint32_t last = even.items[even.count - 1];
		size_t next = i, reach = RS_MIN(i + MOST_STRAY_ANCHORS, count);
		while (next < reach && (at[next] - last) % period)
			next++;
		bool leads_on = next < reach ||
				(next == count && (pattern->steady.count - last) % period == 0);
		if (!leads_on) {
			*RS_PUSH(even) = at[i];
			continue;
		}
		for (size_t end = next < count ? at[next] : pattern->steady.count - 1;
		     last + period <= end; last += period)
			*RS_PUSH(even) = last + period;
		i = next;
	}
	RS_CLEAR(pattern->anchors);
	pattern->anchors = even;
}

static void offer_pauses_over(struct rs_step_period *pattern, const struct reading *reading,
			      spacing *measure, double least_ns)
{
	const struct rs_op *ops = reading->rank->ops.items;
	const uint32_t *steady = pattern->steady.items;
	struct rs_places anchors = { 0 };

	for (uint32_t place = 1; place < pattern->steady.count; place++)
		if (measure(&ops[steady[place - 1]], &ops[steady[place]]) > least_ns)
			*RS_PUSH(anchors) = place;
	offer(pattern, reading->sums, &anchors);
	RS_CLEAR(anchors);
}

/*
 * Finds steps by pauses, for jobs whose operations all have one signature, such as equal buckets.
 */
static void offer_pauses(struct rs_step_period *pattern, const struct reading *reading,
			 spacing *measure)
{
	static const double shares[] = { 0.8, 0.95, 0.995 };
	const struct rs_op *ops = reading->rank->ops.items;
	const uint32_t *steady = pattern->steady.items;
	size_t count = pattern->steady.count - 1;
	double *spacings = RS_NEW(double, count);

	for (size_t i = 0; i < count; i++)
		spacings[i] = measure(&ops[steady[i]], &ops[steady[i + 1]]);
	double usual_ns = fmax(rs_quantile(spacings, count, 0.4), 1);
	for (size_t i = 0; i < RS_COUNT_OF(shares) && pattern->period == 1; i++) {
		double pause_ns = rs_quantile(spacings, count, shares[i]);
		if (pause_ns < PAUSE_RATIO * usual_ns)
			continue;
		offer_pauses_over(pattern, reading, measure, sqrt(pause_ns * usual_ns));
		if (pattern->period == 1) /* a busy host may stall in most bursts */
			offer_pauses_over(pattern, reading, measure, pause_ns / 2);
	}
	if (pattern->period > 1)
		even_out(pattern);
	free(spacings);
}

static void listen(struct rs_step_period *pattern, const struct rs_rank *rank, bool heeds_sizes,
		   double light_bytes)
{
	struct reading reading = {
		.rank = rank,
		.heeds_sizes = heeds_sizes,
		.light_bytes = light_bytes,
		.signature_of_op = RS_NEW(uint32_t, rank->ops.count),
		.traffic = RS_NEW(struct traffic, rank->memberships.count + 1),
		.sums = RS_NEW(uint32_t, rank->ops.count + 1),
		.places = RS_NEW(uint32_t, rank->ops.count),
	};

	read_signatures(&reading);
	choose_steady_signatures(&reading);
	place_signatures(&reading, &pattern->steady);
	offer_signatures(pattern, &reading);
	if (pattern->period == 1)
		offer_pauses(pattern, &reading, idle_ns);
	if (pattern->period == 1)
		offer_pauses(pattern, &reading, between_issues_ns);
	RS_CLEAR(reading.signatures);
	free(reading.signature_of_op);
	free(reading.traffic);
	free(reading.sums);
	free(reading.places);
}

void rs_step_period_init(struct rs_step_period *pattern, const struct rs_rank *rank)
{
	double bytes = 0;

	*pattern = (struct rs_step_period){ 0 };
	if (rank->ops.count < LEAST_ANCHORS || rank->ops.count >= UINT32_MAX)
		return;
	RS_EACH(op, rank->ops)
		bytes += op->bytes == RS_NO_BYTES ? 0 : (double)op->bytes;
	double light_bytes = fmin(bytes / (double)rank->ops.count / LIGHT_RATIO, MOST_LIGHT_BYTES);

	listen(pattern, rank, true, light_bytes);
	if (!pattern->period) /* sizes may follow the batch */
		listen(pattern, rank, false, light_bytes);
	if (!pattern->period) /* only the start-up may be heavy */
		listen(pattern, rank, true, 0);
}

void rs_step_period_fini(struct rs_step_period *pattern)
{
	RS_CLEAR(pattern->steady);
	RS_CLEAR(pattern->anchors);
}
