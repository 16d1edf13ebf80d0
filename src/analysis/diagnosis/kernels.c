/* Where kernels stand. One may run long or idle by design, so this is no verdict. */
#include "analysis/diagnosis/case.h"
#include "analysis/in_kernels.h"
#include "analysis/intervals.h"

static struct rs_phrase say_open(const struct rs_open_tracks *open)
{
	struct rs_text text = { 0 };

	rs_text_add(&text, "block%s %s of set %d on GPU %u had been in '%.100s' for %s",
		    open->tracks.count == 1 ? "" : "s", rs_open_tracks_numbers(open).text,
		    open->set, open->device, rs_open_tracks_names(open).text,
		    rs_human_ns(open->open_ns).text);
	return rs_text_phrase(&text);
}

/* A communication kernel that waits is a victim, of which its operation already tells. */
static void tell_of_unfinished(struct rs_case *facts, const struct rs_rank *rank)
{
	RS_EACH(span, rank->spans) {
		if ((span->kind != RS_SPAN_KERNEL && span->kind != RS_SPAN_COPY) ||
		    span->end_ns != RS_NO_TIME || span->start_ns == RS_NO_TIME)
			continue;
		double open_ns = (double)rs_elapsed_ns(span->start_ns, rank->last_seen_ns);
		if (open_ns > (double)facts->patience_ns)
			rs_add_evidence(facts, "kernel", RS_ONE_RANK(rank->rank),
					"rank %d: '%.100s' on stream %u of GPU %u had not finished "
					"after %s",
					rank->rank, span->name ? span->name : "unnamed",
					span->track, span->detail, rs_human_ns(open_ns).text);
	}
}

void rs_tell_of_kernels(struct rs_case *facts)
{
	struct rs_in_kernels kernels;

	rs_in_kernels_init_open(&kernels, &facts->attempt);
	RS_EACH(open, kernels.open) {
		if (!(open->open_ns > (double)facts->patience_ns))
			continue;
		rs_add_evidence(facts, "kernel", RS_ONE_RANK(open->rank->rank), "rank %d: %s",
				open->rank->rank, say_open(open).text);
		if (open == kernels.open.items && !rs_verdict_is_fault(facts->diagnosis->verdict))
			rs_text_add(&facts->answer, " A kernel on rank %d may be stuck: %s.",
				    open->rank->rank, say_open(open).text);
	}
	rs_in_kernels_fini(&kernels);
	RS_EACH(rank, facts->attempt)
		tell_of_unfinished(facts, rank);
}
