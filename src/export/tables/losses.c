/* The tables of losses and stragglers, and the accounts that they rest on. */
#include "export/prose/phrases.h"
#include "export/prose/prose.h"
#include "export/tables/sections.h"

void rs_sheet_parts(struct rs_sheet *sheet, const double *parts_ns)
{
	static const char *const keys[] = { "compute_us", "exposed_transfer_us", "waiting_us",
					    "host_gap_us", "remainder_us" };

	for (int part = 0; part < RS_PART_COUNT; part++)
		rs_sheet_ns(sheet, keys[part], NULL, parts_ns ? parts_ns[part] : NAN);
}

static void put_why(struct rs_sheet *sheet, const struct rs_delay *delay)
{
	struct rs_phrase where = rs_say_where(delay);

	rs_sheet_text(sheet, "where", "where", *where.text ? where.text : NULL);
	rs_sheet_text(sheet, "line", NULL, delay->frame ? rs_say_frame(delay->frame).text : NULL);
	rs_sheet_text(sheet, "condition", NULL,
		      delay->condition.sorts ? rs_metric_name(delay->condition.metric) : NULL);
}

static void put_loss(struct rs_sheet *sheet, const struct rs_loss *loss)
{
	const struct rs_delay *delay = &loss->delay;

	rs_sheet_row(sheet);
	rs_sheet_text(sheet, "kind", "loss", rs_loss_kind_name(loss->kind));
	rs_sheet_share(sheet, "share_pct", "share", loss->share);
	rs_sheet_numbers(sheet, "ranks", "ranks", loss->ranks.items, loss->ranks.count);
	rs_sheet_int(sheet, "from_step", "from step", delay->from_step != RS_NO_STEP,
		     (int64_t)delay->from_step);
	put_why(sheet, delay);
	rs_sheet_bool(sheet, "fault", rs_loss_is_fault(loss));
	rs_sheet_bool(sheet, "masked", loss->is_masked);
	rs_sheet_text(sheet, "group", NULL, loss->route.group ? loss->route.group->name : NULL);
}

void rs_sheet_losses(struct rs_sheet *sheet, const struct rs_losses *losses)
{
	rs_sheet_begin(sheet, "losses",
		       "Losses: the share of the steps' time that a cure would save",
		       losses->losses.count);
	RS_EACH(loss, losses->losses)
		put_loss(sheet, loss);
	rs_sheet_end(sheet);
}

static const char *detail_of(const struct rs_delay *delay)
{
	if (delay->cause != RS_CAUSE_HOST)
		return NULL;
	return delay->span_kind == RS_SPAN_GC            ? "gc"
	       : delay->span_kind == RS_SPAN_DATA_LOADER ? "data_loader"
							 : "other";
}

static void put_straggler(struct rs_sheet *sheet, const struct rs_straggler *straggler)
{
	const struct rs_delay *delay = &straggler->delay;
	const struct rs_slow_route *route = &straggler->route;

	rs_sheet_row(sheet);
	rs_sheet_int(sheet, "rank", NULL, true, straggler->rank);
	rs_sheet_text(sheet, "host", NULL, straggler->host);
	rs_sheet_text(sheet, "cause", NULL, rs_cause_name(delay->cause));
	rs_sheet_share(sheet, "gain_pct", NULL, straggler->share);
	rs_sheet_bool(sheet, "masked", straggler->is_masked);
	rs_sheet_text(sheet, "detail", NULL, detail_of(delay));
	put_why(sheet, delay);
	rs_sheet_int(sheet, "peer", NULL, route->slowdown > 0 && !route->group,
		     route->receiver == straggler->rank ? route->sender : route->receiver);
	rs_sheet_text(sheet, "op", NULL, rs_kind_name(delay->op_kind));
	rs_sheet_site(sheet, "site", NULL, delay->site);
	rs_sheet_ns(sheet, "late_us", NULL, delay->each_ns);
	rs_sheet_ns(sheet, "cured_step_us", NULL, straggler->cured_step_ns);
	rs_json_begin_array(sheet->json, "steps");
	RS_EACH(step, delay->steps)
		rs_json_put_uint(sheet->json, NULL, *step);
	rs_json_end_array(sheet->json);
}

static void put_accounts(struct rs_sheet *sheet, const struct rs_losses *losses)
{
	bool has_steps = !losses->fault && losses->has_steps;

	rs_sheet_open(sheet, "accounts");
	rs_sheet_int(sheet, "attempt", NULL, true, losses->attempt);
	rs_sheet_int(sheet, "first_step", NULL, has_steps, (int64_t)losses->first_step);
	rs_sheet_int(sheet, "steps", NULL, has_steps, (int64_t)losses->step_count);
	rs_sheet_ns(sheet, "start_up_us", NULL, losses->start_up_ns);
	rs_sheet_ns(sheet, "total_us", NULL, losses->fault ? NAN : losses->total_ns);
	rs_sheet_parts(sheet, losses->fault ? NULL : losses->parts_ns);
	rs_sheet_share(sheet, "replay_error_pct", NULL, losses->replay_error);
	rs_sheet_close(sheet);
}

void rs_losses_write(const struct rs_report *report, struct rs_sheet *sheet)
{
	const struct rs_losses *losses = &report->losses;

	rs_sheet_losses(sheet, losses);
	if (!sheet->json)
		return;
	rs_sheet_bool(sheet, "all_clear", losses->is_clear);
	put_accounts(sheet, losses);
	rs_sheet_begin(sheet, "stragglers", NULL, 0);
	RS_EACH(straggler, losses->stragglers)
		put_straggler(sheet, straggler);
	rs_sheet_end(sheet);
	rs_sheet_share(sheet, "all_cured_gain_pct", NULL, losses->late_ranks_share);
	rs_sheet_share(sheet, "free_communication_gain_pct", NULL, losses->communication_share);
}
