/* What PyTorch's watchdog, Gloo and NCCL say when a rank gives up. */
#include <signal.h>
#include <stdio.h>

#include "base/pool.h"
#include "import/log/output.h"
#include "import/torch_names.h"

enum {
	RETRIES_EXCEEDED = 12, /* InfiniBand's status; others only follow from it */
	LONGEST_GROUP = 100,
};

static uint32_t seq_in(struct rs_slice text, const char *label, const char *ends)
{
	int64_t seq = rs_log_field(text, label, ends, 0);

	return seq > 0 && seq <= UINT32_MAX ? (uint32_t)seq : 0;
}

static unsigned op_in(struct rs_slice text)
{
	struct rs_slice word = rs_log_word_after(text, "OpType=");
	char name[64];

	snprintf(name, sizeof name, "%.*s", (int)word.length, word.at);
	return strpbrk(name, ",)") ? rs_kind_of_torch_name(name) : RS_KIND_UNKNOWN;
}

static int32_t last_rank_in(struct rs_slice text, const char *ends)
{
	return rs_log_small(rs_log_field(rs_log_after_last(text, "Rank "), "", ends, -1));
}

/* "[PG 0 Rank 1]", "[PG 0 (default_pg) Rank 1]" or "[PG ID 0 PG GUID 0(default_pg) Rank 1]" */
static void take_group(struct rs_log_output *output, const struct rs_log_hit *hit,
		       struct rs_draft *draft)
{
	struct rs_slice before = { hit->line.at, (size_t)(hit->rest.at - hit->line.at) };
	struct rs_slice prefix =
		before.length < 2000 ? rs_log_after_last(before, "[PG ") : (struct rs_slice){ 0 };
	struct rs_slice name =
		rs_slice_starts(prefix, "ID ") ? rs_log_after_last(prefix, " GUID ") : prefix;
	const char *end = rs_slice_find(name, " Rank ");

	if (!end || end - name.at > LONGEST_GROUP)
		return;
	draft->said.group = rs_pool_add(output->model->strings, name.at, (size_t)(end - name.at));
	draft->said.is_on_default_group = rs_log_field(name, "", " (", -1) == 0;
	draft->group_rank = rs_log_small(rs_log_field(name, " Rank ", "]", -1));
}

/* A watchdog says it again as it aborts, the second time with no rank before it. */
void rs_hear_timeout(struct rs_log_output *output, const struct rs_log_hit *hit)
{
	const char *start = rs_slice_starts(hit->rest, "WorkNCCL(") ? hit->rest.at : NULL;
	const char *end = start ? rs_slice_find(hit->rest, " milliseconds") : NULL;
	bool is_repeat = hit->before.at > hit->line.at && !rs_slice_find(hit->before, ".cpp:");
	uint64_t key = end ? rs_hash_mix(rs_hash_bytes(start, (size_t)(end - start)),
					 (uint64_t)last_rank_in(hit->before, "]"))
			   : 0;
	const uint64_t *known = is_repeat && key ? rs_map_find(&output->last_drafts, key) : NULL;
	struct rs_draft *draft = known ? &output->drafts.items[*known - 1] : NULL;

	if (draft && !draft->said.group &&
	    (hit->speaker.rank < 0 || hit->speaker.rank == draft->speaker.rank))
		take_group(output, hit, draft);
	if (draft || (is_repeat && !key && hit->speaker.rank < 0))
		return;
	draft = rs_log_draft(output, hit);
	draft->said.is_fatal = true;
	draft->group_rank = last_rank_in(hit->before, "]");
	take_group(output, hit, draft);
	/* Another line may have broken into it. */
	if (!end || memchr(start, '[', (size_t)(end - start)))
		return;
	*rs_map_at(&output->last_drafts, key) = output->drafts.count;
	draft->said.op = (uint8_t)op_in(hit->rest);
	draft->said.seq = seq_in(hit->rest, "SeqNum=", ",");
	int64_t in = rs_log_field(hit->rest, "NumelIn=", ",", 0),
		out = rs_log_field(hit->rest, "NumelOut=", ",", 0);
	draft->said.elements = (uint64_t)RS_MAX(in, 0);
	if (draft->said.op == RS_ALL_GATHER && in > 0 && out % in == 0)
		draft->group_size = RS_MAX(rs_log_small(out / in), 0);
}

/* "[TC][rank=3][name=NAME] Operation timed out after T ms" */
void rs_hear_nccl2_timeout(struct rs_log_output *output, const struct rs_log_hit *hit)
{
	int32_t rank = rs_log_small(rs_log_field(hit->before, "[TC][rank=", "]", -1));

	if (rank < 0)
		return;
	struct rs_draft *draft = rs_log_draft(output, hit);
	draft->said.is_fatal = true;
	draft->group_rank = rank;
}

void rs_hear_gloo_timeout(struct rs_log_output *output, const struct rs_log_hit *hit)
{
	if (rs_log_field(hit->rest, "", "m", -1) >= 0 &&
	    rs_slice_find(hit->rest, " operation to complete"))
		rs_log_draft(output, hit);
}

/* The line after a timeout names its group. */
void rs_hear_timeouts_group(struct rs_log_output *output, const struct rs_log_hit *hit)
{
	struct rs_draft *draft = rs_log_last_draft(output, &hit->speaker, RS_SAID_TIMEOUT);

	if (draft && !draft->said.group && draft->said.seq == seq_in(hit->rest, "", ", ") &&
	    (hit->speaker.rank >= 0 || draft->group_rank == last_rank_in(hit->before, "]")))
		take_group(output, hit, draft);
}

void rs_hear_counts(struct rs_log_output *output, const struct rs_log_hit *hit)
{
	int64_t enqueued = rs_log_field(hit->rest, "", ",", INT64_MIN);
	const char *start = hit->before.at + hit->before.length,
		   *end = rs_slice_find(hit->rest, ".");

	if (enqueued < -1 || enqueued > UINT32_MAX || !end)
		return;
	struct rs_draft *draft = rs_log_draft_of(output, RS_SAID_COUNTS, hit->speaker,
						 (struct rs_slice){ start, (size_t)(end - start) });
	take_group(output, hit, draft);
	draft->said.seq = (uint32_t)RS_MAX(enqueued, 0);
}

static uint64_t elements_in(struct rs_slice text)
{
	const char *shape = rs_slice_find(text, "TensorShape=[");
	uint64_t elements = shape != NULL;
	int64_t length;

	for (size_t at = shape ? (size_t)(shape - text.at) + strlen("TensorShape=[") : text.length;
	     at < text.length && text.at[at] != ']'; at++) {
		struct rs_slice rest = { text.at + at, text.length - at };
		if (rs_log_take_number(&rest, ",]", &length)) {
			elements *= (uint64_t)length;
			at = (size_t)(rest.at - text.at) - 1;
		}
	}
	return elements;
}

/* Each rank gives its own call first, and then that of one which differs. */
void rs_hear_fingerprint(struct rs_log_output *output, const struct rs_log_hit *hit)
{
	const struct rs_draft *own =
		output->drafts.count ? &output->drafts.items[output->drafts.count - 1] : NULL;
	struct rs_speaker speaker = hit->speaker;
	int32_t rank = last_rank_in(hit->before, " ");

	if (rs_slice_find(hit->before, ", but Rank ")) {
		if (!own || own->said.line != output->line ||
		    (speaker.rank >= 0 && own->group_rank != speaker.rank))
			return;
		speaker = (struct rs_speaker){ rank, -1, -1, -1 };
	}
	struct rs_slice from = rs_log_after_last(hit->before, "Rank ");
	const char *start = from.length ? from.at - strlen("Rank ") : hit->rest.at,
		   *end = rs_slice_find(hit->rest, ", TensorDeviceTypes");
	struct rs_draft *draft = rs_log_draft_of(
		output, RS_SAID_CALL, speaker,
		(struct rs_slice){
			start, (size_t)((end ? end : hit->rest.at + hit->rest.length) - start) });
	const char *next = rs_slice_find(hit->rest, ", but Rank ");
	struct rs_slice call = { hit->rest.at,
				 next ? (size_t)(next - hit->rest.at) : hit->rest.length };
	draft->group_rank = rank;
	draft->said.is_fatal = true;
	draft->said.op = (uint8_t)op_in(call);
	draft->said.seq = (uint32_t)rs_log_field(call, "SequenceNumber=", ",O", 0) + 1;
	draft->said.elements = elements_in(call);
}

/* An uncaught C++ exception. One that has a pattern of its own is left to that pattern. */
void rs_hear_abort(struct rs_log_output *output, const struct rs_log_hit *hit)
{
	static const char *const known[] = { "Watchdog caught", "terminated with exception",
					     "op.preamble", "/gloo/", "NCCL error" };

	for (size_t i = 0; i < RS_COUNT_OF(known); i++)
		if (rs_slice_find(hit->rest, known[i]))
			return;
	struct rs_draft *draft = rs_log_draft_of(output, RS_SAID_ERROR, hit->speaker, hit->rest);
	draft->said.status = -SIGABRT;
	draft->said.is_fatal = hit->speaker.rank >= 0;
	take_group(output, hit, draft);
}

void rs_hear_nccl_warning(struct rs_log_output *output, const struct rs_log_hit *hit)
{
	struct rs_slice line = { hit->before.at,
				 (size_t)(hit->rest.at + hit->rest.length - hit->before.at) };
	struct rs_log_message message;
	bool is_found = false;

	while (!is_found && rs_log_next_message(&line, &message))
		is_found = message.is_warning && rs_slice_find(message.text, hit->pattern->text);
	if (!is_found || rs_slice_find(message.text, "retrying"))
		return;
	/* "with error 12", "with status=12" or "with status=IBV_WC_RETRY_EXC_ERR(12)" */
	if (hit->pattern->kind == RS_SAID_DEAD_LINK &&
	    rs_log_field(hit->rest, " error ", ",",
			 rs_log_field(hit->rest, "status=", " ",
				      rs_log_field(hit->rest, "_ERR(", ")", 0))) !=
		    RETRIES_EXCEEDED)
		return;
	struct rs_draft *draft =
		rs_log_draft_of(output, hit->pattern->kind, hit->speaker, message.text);
	draft->said.host =
		rs_pool_add(output->model->strings, message.host.at, message.host.length);
	draft->said.pid = message.pid;
	draft->said.is_fatal = hit->pattern->kind != RS_SAID_LOST_PEER;
	draft->is_nccls = true;
}
