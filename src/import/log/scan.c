/*
 * Finds all patterns in one pass. Each has 8 bytes or more, so wherever it stands, one of its first
 * five groups of 4 bytes begins at a multiple of five. Only those places are looked up.
 */
#include "import/log/output.h"

enum {
	STRIDE = 5,
	BUCKET_BITS = 13,
	MOST_GRAMS = 1024,
	LONGEST_BEFORE = 400,
	LONGEST_REST = 1000,
	MOST_DRAFTS = 1 << 17,
};

static struct gram {
	const struct rs_log_pattern *pattern;
	uint16_t next, offset, length;
} grams[MOST_GRAMS];
static uint16_t buckets[1 << BUCKET_BITS];

static inline uint32_t bucket_of(const char *at)
{
	uint32_t word;

	memcpy(&word, at, sizeof word);
	return word * 0x9e3779b1U >> (32 - BUCKET_BITS);
}

__attribute__((constructor)) static void index_patterns(void)
{
	uint16_t count = 1;

	for (const struct rs_log_pattern *pattern = rs_log_patterns; pattern->text; pattern++)
		for (size_t offset = 0; offset < STRIDE; offset++) {
			uint16_t *first = &buckets[bucket_of(pattern->text + offset)];
			grams[count] = (struct gram){ pattern, *first, (uint16_t)offset,
						      (uint16_t)strlen(pattern->text) };
			*first = count++;
		}
}

/* `from` is the end of the hit before. */
static void hear(struct rs_log_output *output, const struct gram *gram, struct rs_slice line,
		 size_t from, size_t start)
{
	size_t first = RS_MIN(start,
			      RS_MAX(from, start > LONGEST_BEFORE ? start - LONGEST_BEFORE : 0)),
	       end = start + gram->length;
	struct rs_log_hit hit = { gram->pattern,
				  line,
				  { line.at + first, start - first },
				  { line.at + end, RS_MIN(line.length - end, LONGEST_REST) } };
	size_t reach = RS_MIN(start, LONGEST_REST);

	hit.speaker = rs_log_speaker(output->model, line,
				     (struct rs_slice){ line.at + start - reach, reach });
	gram->pattern->hear(output, &hit);
}

bool rs_log_scan(struct rs_log_output *output, struct rs_slice line)
{
	size_t drafts_before = output->drafts.count, from = 0;
	bool has_nccl = false;

	for (size_t at = 0; at + sizeof(uint32_t) <= line.length; at += STRIDE)
		for (uint16_t number = buckets[bucket_of(line.at + at)]; number;
		     number = grams[number].next) {
			const struct gram *gram = &grams[number];
			size_t start = at - gram->offset;
			if (at < gram->offset || start + gram->length > line.length ||
			    memcmp(line.at + start, gram->pattern->text, gram->length) != 0)
				continue;
			has_nccl |= !gram->pattern->hear;
			if (!gram->pattern->hear)
				continue;
			hear(output, gram, line, from, start);
			from = start + gram->length;
		}
	if (output->line <= output->tracebacks_until)
		rs_log_follow_tracebacks(output, line, drafts_before);
	/* The last failure is the one that counts. */
	if (output->drafts.count >= MOST_DRAFTS) {
		output->drafts.count -= MOST_DRAFTS / 2;
		memmove(output->drafts.items, output->drafts.items + MOST_DRAFTS / 2,
			output->drafts.count * sizeof(struct rs_draft));
		rs_map_fini(&output->last_drafts);
		RS_EACH(traceback, output->tracebacks)
			traceback->draft = 0;
	}
	return has_nccl;
}
