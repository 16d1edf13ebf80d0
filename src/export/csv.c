/* csv.c - a row for each operation. */
#include "export/encoding/csv_field.h"
#include "export/formats.h"
#include "model/ends.h"
#include "model/label.h"

static void next_text(struct rs_out *out, const char *text)
{
	rs_out_char(out, ',');
	rs_csv_field(out, text);
}

static void next_int_if(struct rs_out *out, bool is_known, int64_t value)
{
	rs_out_char(out, ',');
	if (is_known)
		rs_out_int(out, value);
}

static void write_fields(const struct rs_model *model, const struct rs_rank *rank,
			 const struct rs_op *op, struct rs_out *out)
{
	const struct rs_call *call = rs_op_call(rank, op);
	const struct rs_group *group = &model->groups.items[call->group];
	int32_t peer = rs_group_member(group, call->peer);

	rs_out_int(out, rank->rank);
	next_int_if(out, true, rank->attempt);
	next_text(out, group->backend);
	next_text(out, group->name);
	next_int_if(out, op->seq, op->seq);
	next_text(out, rs_kind_name(call->kind));
	next_int_if(out, rs_kind_is_p2p(call->kind) && peer >= 0, peer);
	rs_out_char(out, ',');
	if (op->bytes != RS_NO_BYTES)
		rs_out_uint(out, op->bytes);
	next_int_if(out, op->enqueue_ns != RS_NO_TIME, op->enqueue_ns);
	next_int_if(out, op->start_ns != RS_NO_TIME, op->start_ns);
	next_int_if(out, rs_op_known_end_ns(op) != RS_NO_TIME, op->end_ns);
}

static void write_wide_fields(const struct rs_call *call, const struct rs_op *op,
			      struct rs_out *out)
{
	next_text(out, rs_dtype_name(call->dtype));
	next_text(out, call->algorithm);
	next_text(out, call->protocol);
	next_int_if(out, call->channels, call->channels);
	next_int_if(out, true, call->replayed);
	next_text(out, rs_state_name(op->state));
	next_text(out, rs_source_name(op->source));
	next_text(out, rs_site_line(call->site).text);
}

static void write_rows(const struct rs_model *model, bool is_wide, struct rs_out *out)
{
	RS_EACH(rank, model->ranks) {
		if (rank->is_hidden)
			continue;
		RS_EACH_OWN(op, rank->ops) {
			write_fields(model, rank, op, out);
			if (is_wide)
				write_wide_fields(rs_op_call(rank, op), op, out);
			rs_out_char(out, '\n');
		}
	}
}

static void write_table(struct rs_models *models, bool is_wide, struct rs_out *out)
{
	rs_out_text(out, "rank,attempt,backend,group,seq,op,peer,bytes,enqueue_ns,start_ns,end_ns");
	if (is_wide)
		rs_out_text(out, ",dtype,algorithm,protocol,channels,replayed,state,source,site");
	rs_out_char(out, '\n');
	for (const struct rs_model *model; !out->error && (model = models->next(models));)
		write_rows(model, is_wide, out);
}

void rs_export_csv(struct rs_models *models, struct rs_out *out)
{
	write_table(models, false, out);
}

void rs_export_csv_wide(struct rs_models *models, struct rs_out *out)
{
	write_table(models, true, out);
}
