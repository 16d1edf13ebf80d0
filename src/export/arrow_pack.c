#include "export/arrow_pack.h"

#include "base/text.h"
#include "export/encoding/unicode.h"
#include "model/ends.h"
#include "model/label.h"

struct packer {
	const struct rs_model *model;
	RS_ARRAY(struct rs_pack_call) calls;
	struct rs_map call_numbers;
	struct rs_text text;
	struct rs_map offsets; /* by pointer, plus 1 */
};

static int64_t pack_under(struct packer *packer, const char *key, const char *text)
{
	if (!key)
		return RS_PACK_NULL;
	uint64_t *known = rs_map_at(&packer->offsets, (uintptr_t)key);
	if (!*known) {
		*known = packer->text.count + 1;
		for (struct rs_character character; rs_unicode_next(&text, &character);)
			for (size_t i = 0; i < character.length; i++)
				*RS_PUSH(packer->text) = character.bytes[i];
		*RS_PUSH(packer->text) = '\0';
	}
	return (int64_t)*known - 1;
}

static int64_t pack_text(struct packer *packer, const char *text)
{
	return pack_under(packer, text, text);
}

static struct rs_pack_call pack_call(struct packer *packer, const struct rs_rank *rank,
				     const struct rs_op *op)
{
	const struct rs_call *call = rs_op_call(rank, op);
	const struct rs_group *group = &packer->model->groups.items[call->group];
	int32_t peer = rs_group_member(group, call->peer);

	return (struct rs_pack_call){
		.rank = rank->rank,
		.attempt = rank->attempt,
		.peer = rs_kind_is_p2p(call->kind) && peer >= 0 ? peer : RS_PACK_NULL,
		.channels = call->channels ? call->channels : RS_PACK_NULL,
		.replayed = call->replayed,
		.backend = pack_text(packer, group->backend),
		.group = pack_text(packer, group->name),
		.op = pack_text(packer, rs_kind_name(call->kind)),
		.dtype = pack_text(packer, rs_dtype_name(call->dtype)),
		.algorithm = pack_text(packer, call->algorithm),
		.protocol = pack_text(packer, call->protocol),
		.site = pack_under(packer, call->site, rs_site_line(call->site).text),
		.state = pack_text(packer, rs_state_name(op->state)),
		.source = pack_text(packer, rs_source_name(op->source)),
	};
}

static size_t number_call(struct packer *packer, const struct rs_rank *rank, const struct rs_op *op)
{
	uint64_t place = (uint64_t)(rank - packer->model->ranks.items);
	uint64_t key =
		place << 32 | (uint64_t)op->call << 8 | (uint64_t)op->state << 4 | op->source;
	size_t number = rs_map_number(&packer->call_numbers, key);

	if (number == packer->calls.count)
		*RS_PUSH(packer->calls) = pack_call(packer, rank, op);
	return number;
}

static void write_ops(struct packer *packer, const struct rs_rank *rank, struct rs_out *out)
{
	RS_EACH(op, rank->ops) {
		struct rs_pack_op packed = {
			.seq = op->seq ? op->seq : RS_PACK_NULL,
			.bytes = op->bytes <= INT64_MAX ? (int64_t)op->bytes : RS_PACK_NULL,
			.enqueue_ns = op->enqueue_ns,
			.start_ns = op->start_ns,
			.end_ns = rs_op_known_end_ns(op),
			.call = number_call(packer, rank, op),
		};
		rs_out_bytes(out, &packed, sizeof packed);
	}
}

void rs_arrow_pack(const struct rs_model *model, struct rs_out *out)
{
	struct packer packer = { .model = model };
	struct rs_pack_head head = { .stamp = RS_PACK_STAMP };

	RS_EACH(rank, model->ranks) {
		head.op_count += rank->ops.count;
		RS_EACH(op, rank->ops)
			number_call(&packer, rank, op);
	}
	head.call_count = packer.calls.count;
	head.text_bytes = packer.text.count;
	rs_out_bytes(out, &head, sizeof head);
	rs_out_bytes(out, packer.calls.items, packer.calls.count * sizeof *packer.calls.items);
	RS_EACH(rank, model->ranks)
		write_ops(&packer, rank, out);
	rs_out_bytes(out, packer.text.items, packer.text.count);
	RS_CLEAR(packer.calls);
	RS_CLEAR(packer.text);
	rs_map_fini(&packer.call_numbers);
	rs_map_fini(&packer.offsets);
}
