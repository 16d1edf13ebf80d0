#include "export/prometheus.h"

#include <math.h>

#include "base/text.h"
#include "export/encoding/terminal.h"

enum {
	LONGEST_LABEL = 128, /* characters */
	MOST_NAMED = 8,      /* culprits, and stragglers */
	MOST_RANKS = 64,     /* for series by rank */
};

struct writer {
	struct rs_out *out;
	const char *recording;
	const char *name, *help; /* of the family; the help is NULL once it has been written */
};

/* Names and values in turn. */
#define LABELS(...) ((const char *const[]){ __VA_ARGS__, NULL })

static void write_label(struct rs_out *out, const char *name, const char *value)
{
	struct rs_character character;

	rs_out_format(out, "%s=\"", name);
	for (size_t i = 0; value && i < LONGEST_LABEL && rs_unicode_next(&value, &character); i++) {
		if (character.code == '"' || character.code == '\\')
			rs_out_char(out, '\\');
		rs_terminal_character(out, &character);
	}
	rs_out_char(out, '"');
}

static void begin(struct writer *writer, const char *name, const char *help)
{
	writer->name = name;
	writer->help = help;
}

/* An unknown value has no series. */
static void sample(struct writer *writer, double value, const char *const *labels)
{
	const char *name = writer->name;

	if (!isfinite(value))
		return;
	if (writer->help)
		rs_out_format(writer->out, "# HELP ringside_%s %s\n# TYPE ringside_%s %s\n", name,
			      writer->help, name, strstr(name, "_total") ? "counter" : "gauge");
	writer->help = NULL;
	rs_out_format(writer->out, "ringside_%s{", name);
	write_label(writer->out, "recording", writer->recording);
	for (; labels && *labels; labels += 2) {
		rs_out_char(writer->out, ',');
		write_label(writer->out, labels[0], labels[1]);
	}
	rs_out_format(writer->out, value == floor(value) ? "} %.0f\n" : "} %.6g\n", value);
}

static void single(struct writer *writer, const char *name, double value, const char *help)
{
	begin(writer, name, help);
	sample(writer, value, NULL);
}

/* `cause` may be NULL. */
static void sample_of_rank(struct writer *writer, double value, int32_t rank, const char *host,
			   const char *cause)
{
	struct rs_text number = { 0 };

	rs_text_add(&number, "%d", rank);
	sample(writer, value,
	       LABELS("rank", number.items, "host", host, cause ? "cause" : NULL, cause));
	RS_CLEAR(number);
}

static const char *host_of(const struct rs_live *live, int32_t rank)
{
	RS_EACH(row, live->ranks)
		if (row->rank == rank)
			return row->host;
	return NULL;
}

static void write_ranks(struct writer *writer, const struct rs_live *live)
{
	size_t exited = 0, failed = 0;

	RS_EACH(row, live->ranks) {
		bool is_clean = row->ending == RS_ENDING_EXITED && !row->status;
		exited += is_clean;
		failed += !is_clean && row->ending > RS_ENDING_ALIVE;
	}
	single(writer, "world_size", live->world_size, "Ranks of the job, with data here or not.");
	single(writer, "attempt", live->attempt, "The attempt that is described, from 0.");
	begin(writer, "ranks", "Ranks with data here, by how they are.");
	sample(writer, (double)live->alive_count, LABELS("state", "alive"));
	sample(writer, (double)exited, LABELS("state", "exited"));
	sample(writer, (double)failed, LABELS("state", "failed"));
}

static void write_diagnosis(struct writer *writer, const struct rs_live *live)
{
	const rs_rank_list *culprits = &live->diagnosis.culprits;

	single(writer, "stall_seconds", live->stall_ns / 1e9,
	       "The longest wait in a stalled job, or 0.");
	begin(writer, "verdict", "1 for the verdict of the diagnosis, and 0 for the others.");
	for (enum rs_verdict verdict = 0; verdict <= RS_VERDICT_UNKNOWN; verdict++)
		sample(writer, verdict == live->diagnosis.verdict,
		       LABELS("verdict", rs_verdict_name(verdict)));
	begin(writer, "culprit", "1 for each of the first ranks that the diagnosis blames.");
	for (size_t i = 0; i < RS_MIN(culprits->count, MOST_NAMED); i++)
		sample_of_rank(writer, 1, culprits->items[i], host_of(live, culprits->items[i]),
			       NULL);
	begin(writer, "cause", "1 for the cause of a fault.");
	if (rs_verdict_is_fault(live->diagnosis.verdict))
		sample(writer, 1, LABELS("kind", rs_failure_name(live->diagnosis.cause.failure)));
}

static void write_readings(struct writer *writer, const struct rs_live *live)
{
	for (unsigned metric = 0; live->ranks.count <= MOST_RANKS && metric < RS_METRIC_COUNT;
	     metric++) {
		begin(writer, rs_metric_name(metric),
		      "The latest reading of a rank's host, GPU or worst port.");
		RS_EACH(row, live->ranks)
			sample_of_rank(writer, row->readings[metric], row->rank, row->host, NULL);
	}
	begin(writer, "straggler_condition",
	      "1 for what sets a late rank's host or hardware apart from its peers'.");
	RS_EACH(row, live->ranks)
		if (row->straggler && row->straggler->delay.condition.sorts &&
		    row->straggler - live->losses.stragglers.items < MOST_NAMED)
			sample_of_rank(writer, 1, row->rank, row->host,
				       rs_metric_name(row->straggler->delay.condition.metric));
}

static void write_traffic(struct writer *writer, const struct rs_live *live)
{
	const struct rs_traffic *kinds = live->by_kind;

	single(writer, "window_seconds", live->window_ns / 1e9,
	       "The recent time that bandwidths and ratios cover.");
	single(writer, "step", live->step, "The last step that all ranks have marked.");
	single(writer, "steps_per_second", live->steps_per_second, "Recent training steps.");
	begin(writer, "bus_bandwidth_bytes_per_second", "Recent bus bandwidth, waiting included.");
	for (unsigned kind = 0; kind < RS_KIND_COUNT; kind++)
		sample(writer, 1e9 * rs_traffic_gbs(&kinds[kind]),
		       LABELS("op", rs_kind_name(kind)));
	begin(writer, "operation_mean_seconds", "The mean duration of recent operations.");
	for (unsigned kind = 0; kind < RS_KIND_COUNT; kind++)
		if (kinds[kind].timed_ops)
			sample(writer, kinds[kind].ns / 1e9 / (double)kinds[kind].timed_ops,
			       LABELS("op", rs_kind_name(kind)));
}

/* A rank that is slow in two ways has one series, for the worse. */
static void write_stragglers(struct writer *writer, const struct rs_live *live)
{
	size_t named = 0;

	begin(writer, "straggler_gain_ratio",
	      "The share of recent time that curing a rank would save.");
	RS_EACH(late, live->losses.stragglers)
		RS_EACH(row, live->ranks)
			if (row->straggler == late && named++ < MOST_NAMED)
				sample_of_rank(writer, late->share, row->rank, row->host,
					       rs_cause_name(late->delay.cause));
}

static void write_shares(struct writer *writer, const struct rs_live *live)
{
	double least = NAN, most = NAN;

	RS_EACH(row, live->ranks) {
		least = fmin(least, row->comm_share);
		most = fmax(most, row->comm_share);
	}
	begin(writer, "comm_ratio",
	      "The least and the greatest share of recent time that a rank communicated.");
	sample(writer, least, LABELS("of", "least"));
	sample(writer, most, LABELS("of", "most"));
	if (live->ranks.count > MOST_RANKS)
		return;
	begin(writer, "rank_comm_ratio", "The share of recent time that a rank communicated.");
	RS_EACH(row, live->ranks)
		sample_of_rank(writer, row->comm_share, row->rank, row->host, NULL);
	begin(writer, "rank_wait_ratio",
	      "The share of recent time that a rank waited for ranks with data here.");
	RS_EACH(row, live->ranks)
		sample_of_rank(writer, row->wait_share, row->rank, row->host, NULL);
}

void rs_prometheus_write(struct rs_out *out, const struct rs_metrics *metrics)
{
	struct writer writer = { out, metrics->recording };

	single(&writer, "up", metrics->live != NULL, "1 if the recording could be read.");
	single(&writer, "export_timestamp_seconds", floor((double)metrics->now_ns / 1e9),
	       "When this was written.");
	single(&writer, "operations_total", (double)metrics->totals->ops,
	       "Operations begun, by all ranks and attempts.");
	single(&writer, "lost_operations_total", (double)metrics->totals->lost_ops,
	       "Those of them that the recorder could not write out.");
	if (!metrics->live)
		return;
	write_ranks(&writer, metrics->live);
	write_diagnosis(&writer, metrics->live);
	write_traffic(&writer, metrics->live);
	write_stragglers(&writer, metrics->live);
	write_shares(&writer, metrics->live);
	write_readings(&writer, metrics->live);
}
