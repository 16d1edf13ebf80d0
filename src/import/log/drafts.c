/* The statements of one file, before their ranks are settled. */
#include "format/secrets.h"
#include "import/log/output.h"

enum {
	LONGEST_QUOTE = 320,
	QUOTED_BEFORE = 100,
};

struct rs_draft *rs_log_draft_of(struct rs_log_output *output, enum rs_statement_kind kind,
				 struct rs_speaker speaker, struct rs_slice text)
{
	char quote[LONGEST_QUOTE + 1] = "";

	for (; text.length && *text.at == ' '; text.length--)
		text.at++;
	memcpy(quote, text.at, RS_MIN(text.length, LONGEST_QUOTE));
	rs_mask_urls(quote);
	*RS_PUSH(output->drafts) = (struct rs_draft){
		.said = { output->path, rs_model_string(output->model, quote), output->line, kind,
			  .rank = -1, .pid = RS_MAX(speaker.pid, 0) },
		speaker,
		.group_rank = -1,
		.local_rank = -1,
		.task = -1,
	};
	*rs_map_at(&output->last_drafts, rs_hash_mix(rs_speaker_key(&speaker), kind)) =
		output->drafts.count;
	if (kind >= RS_SAID_EXIT && kind <= RS_SAID_NODE_FAILURE)
		output->last_ending_line = output->line;
	return &output->drafts.items[output->drafts.count - 1];
}

/* A message begins after the last bracket of its prefixes. */
struct rs_draft *rs_log_draft(struct rs_log_output *output, const struct rs_log_hit *hit)
{
	const char *end = hit->before.at + hit->before.length, *start = end;

	while (start > hit->before.at && end - start < QUOTED_BEFORE && start[-1] != ']')
		start--;
	start += (*start == ':' || *start == ']');
	return rs_log_draft_of(
		output, hit->pattern->kind, hit->speaker,
		(struct rs_slice){ start, (size_t)(hit->rest.at + hit->rest.length - start) });
}

struct rs_draft *rs_log_last_draft(const struct rs_log_output *output,
				   const struct rs_speaker *speaker, enum rs_statement_kind kind)
{
	const uint64_t *place =
		rs_map_find(&output->last_drafts, rs_hash_mix(rs_speaker_key(speaker), kind));

	return place ? &output->drafts.items[*place - 1] : NULL;
}

void rs_log_output_fini(struct rs_log_output *output)
{
	RS_CLEAR(output->drafts);
	RS_CLEAR(output->tracebacks);
	rs_map_fini(&output->last_drafts);
	rs_map_fini(&output->traceback_numbers);
}

void rs_hear_plain(struct rs_log_output *output, const struct rs_log_hit *hit)
{
	rs_log_draft(output, hit);
}

void rs_hear_fatal(struct rs_log_output *output, const struct rs_log_hit *hit)
{
	rs_log_draft(output, hit)->said.is_fatal = true;
}
