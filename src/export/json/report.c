#include "export/json/report.h"

#include "export/json/blame.h"
#include "export/json/in_kernels.h"
#include "export/json/overlap.h"
static void put_us(struct rs_json_writer *json, const char *key, double ns)
{
	rs_json_put_double(json, key, ns / 1000);
}

/* An object of the counts that are not zero. */
static void put_counts(struct rs_json_writer *json, const char *key, const uint64_t *counts,
		       unsigned count, const char *(*name_of)(unsigned))
{
	rs_json_begin_object(json, key);
	for (unsigned i = 0; i < count; i++)
		if (counts[i])
			rs_json_put_uint(json, name_of(i) ? name_of(i) : "none", counts[i]);
	rs_json_end_object(json);
}

static void put_facts(struct rs_json_writer *json, const char *key, const struct rs_fact *facts,
		      size_t count)
{
	rs_json_begin_object(json, key);
	for (size_t i = 0; i < count; i++)
		if (facts[i].key)
			rs_json_put_string(json, facts[i].key, facts[i].value);
	rs_json_end_object(json);
}

static void put_process(struct rs_json_writer *json, const struct rs_rank *rank)
{
	rs_json_put_int_if(json, "pid", rank->pid > 0, rank->pid);
	rs_json_put_string(json, "ending", rs_ending_name(rank->ending));
	rs_json_put_int_if(json, "exit_status", rank->ending == RS_ENDING_EXITED, rank->status);
	rs_json_put_int_if(json, "signal", rank->ending == RS_ENDING_SIGNALED, rank->status);
	put_facts(json, "versions", rank->versions.items, rank->versions.count);
	put_facts(json, "settings", rank->settings.items, rank->settings.count);
	rs_json_put_string(json, "network", rank->network);
	rs_json_put_int_if(json, "channels", rank->channels, rank->channels);
	rs_json_begin_array(json, "transports");
	RS_EACH(transport, rank->transports)
		rs_json_put_string(json, NULL, *transport);
	rs_json_end_array(json);
}

static void put_rank(struct rs_json_writer *json, const struct rs_rank_row *row)
{
	rs_json_begin_object(json, NULL);
	rs_json_put_int(json, "rank", row->latest->rank);
	rs_json_put_string(json, "host", row->latest->host);
	rs_json_put_uint(json, "ops", row->ops);
	rs_json_put_uint(json, "lost", row->lost_ops);
	put_us(json, "comm_us", row->comm_ns);
	put_us(json, "compute_us", row->compute_ns);
	put_us(json, "overlap_us", row->overlap_ns);
	put_us(json, "exposed_us", row->comm_ns - row->overlap_ns);
	put_us(json, "idle_us", row->idle_ns);
	put_us(json, "wait_us", row->wait_ns);
	put_us(json, "transfer_us", row->transfer_ns);
	put_us(json, "clock_offset_us", row->latest->clock_offset_ns);
	put_us(json, "clock_error_us", row->latest->clock_error_ns);
	rs_json_put_uint(json, "attempts", row->attempts);
	put_counts(json, "lost_by_cause", row->lost, RS_LOSS_COUNT, rs_loss_name);
	put_counts(json, "ops_by_state", row->by_state, RS_STATE_COUNT, rs_state_name);
	put_counts(json, "ops_by_source", row->by_source, RS_SOURCE_COUNT, rs_source_name);
	put_process(json, row->latest);
	rs_json_end_object(json);
}

static void put_collective(struct rs_json_writer *json, const struct rs_collective_row *row)
{
	rs_json_begin_object(json, NULL);
	rs_json_put_string(json, "group", row->group->name);
	rs_json_put_string(json, "description", row->group->description);
	rs_json_put_string(json, "op", rs_kind_name(row->kind));
	if (row->bytes == RS_NO_BYTES)
		rs_json_put_null(json, "bytes");
	else
		rs_json_put_uint(json, "bytes", row->bytes);
	rs_json_put_uint(json, "count", row->count);
	put_us(json, "p50_us", row->p50_ns);
	put_us(json, "p99_us", row->p99_ns);
	rs_json_put_double(json, "algbw_gbs", row->algbw_gbs);
	rs_json_put_double(json, "busbw_gbs", row->busbw_gbs);
	put_us(json, "max_us", row->max_ns);
	put_us(json, "total_us", row->total_ns);
	rs_json_put_uint(json, "timed_ops", row->timed_ops);
	rs_json_put_uint(json, "split_ops", row->split_ops);
	put_us(json, "wait_us", row->wait_ns);
	put_us(json, "transfer_us", row->transfer_ns);
	put_us(json, "transfer_p50_us", row->transfer_p50_ns);
	rs_json_put_double(json, "transfer_algbw_gbs", row->transfer_algbw_gbs);
	rs_json_put_double(json, "transfer_busbw_gbs", row->transfer_busbw_gbs);
	rs_json_put_string(json, "backend", row->group->backend);
	rs_json_put_int(json, "attempt", row->group->attempt);
	rs_json_put_int_if(json, "group_size", row->group->size > 0, row->group->size);
	rs_json_put_string(json, "dtype", row->dtype);
	rs_json_put_string(json, "algorithm", row->algorithm);
	rs_json_put_string(json, "protocol", row->protocol);
	rs_json_put_bool(json, "pooled", row->is_pooled);
	rs_json_end_object(json);
}

static void put_step(struct rs_json_writer *json, const struct rs_step_row *row)
{
	rs_json_begin_object(json, NULL);
	rs_json_put_uint(json, "step", row->number);
	rs_json_put_int(json, "attempt", row->attempt);
	rs_json_put_uint(json, "ranks", row->ranks);
	put_us(json, "duration_us", row->duration.ns);
	rs_json_put_uint(json, "ops", row->ops);
	put_us(json, "comm_us", row->comm.ns);
	put_us(json, "data_loader_us", row->data_loader.ns);
	rs_json_put_int_if(json, "data_loader_rank", row->data_loader.ns > 0,
			   row->data_loader.rank);
	put_us(json, "gc_us", row->gc.ns);
	rs_json_put_int_if(json, "gc_rank", row->gc.ns > 0, row->gc.rank);
	rs_json_end_object(json);
}

static void put_steps(struct rs_json_writer *json, const struct rs_by_step *steps)
{
	rs_json_begin_object(json, "step_time");
	rs_json_put_uint(json, "count", steps->rows.count);
	put_us(json, "p50_us", steps->p50_ns);
	put_us(json, "p99_us", steps->p99_ns);
	rs_json_put_bool(json, "inferred", steps->are_inferred);
	rs_json_end_object(json);
	rs_json_begin_array(json, "steps");
	RS_EACH(row, steps->rows)
		put_step(json, row);
	rs_json_end_array(json);
}

static void put_site(struct rs_json_writer *json, const struct rs_site_row *row)
{
	rs_json_begin_object(json, NULL);
	rs_json_put_string(json, "site", row->site);
	rs_json_put_string(json, "op", rs_kind_name(row->kind));
	rs_json_put_string(json, "group", row->groups == 1 ? row->group->name : NULL);
	rs_json_put_uint(json, "ops", row->ops);
	rs_json_put_double(json, "mean_bytes", row->mean_bytes);
	put_us(json, "total_us", row->total_ns);
	put_us(json, "p50_us", row->p50_ns);
	put_us(json, "p99_us", row->p99_ns);
	rs_json_end_object(json);
}

void rs_json_put_warnings(struct rs_json_writer *json, const struct rs_model *model)
{
	rs_json_begin_array(json, "warnings");
	RS_EACH(warning, model->warnings) {
		rs_json_begin_object(json, NULL);
		rs_json_put_string(json, "code", warning->code);
		rs_json_put_string(json, "message", warning->message);
		rs_json_end_object(json);
	}
	rs_json_end_array(json);
}

void rs_report_write_json(const struct rs_report *report, struct rs_out *out)
{
	struct rs_json_writer json = { .out = out, .line_depth = 2 };

	rs_json_begin_object(&json, NULL);
	rs_json_put_int(&json, "schema", 1);
	rs_json_begin_array(&json, "ranks");
	RS_EACH(row, report->ranks.rows)
		put_rank(&json, row);
	rs_json_end_array(&json);
	rs_json_begin_array(&json, "collectives");
	RS_EACH(row, report->collectives.rows)
		put_collective(&json, row);
	rs_json_end_array(&json);
	put_steps(&json, &report->steps);
	rs_json_begin_array(&json, "sites");
	RS_EACH(row, report->sites.rows)
		put_site(&json, row);
	rs_json_end_array(&json);
	rs_json_put_in_kernels(&json, &report->in_kernels);
	rs_json_put_overlap(&json, &report->overlap);
	rs_json_put_blame(&json, &report->blame);
	rs_json_put_warnings(&json, report->model);
	rs_json_end_object(&json);
}
