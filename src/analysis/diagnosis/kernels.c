/* Where kernels that mark spans stand. A kernel may idle in one by design, so it is no verdict. */
#include "analysis/diagnosis/case.h"
#include "analysis/in_kernels.h"

static struct rs_phrase say_open(const struct rs_open_tracks *open)
{
	struct rs_text text = { 0 };

	rs_text_add(&text, "block%s %s of set %d on GPU %u had been in '%.100s' for %s",
		    open->tracks.count == 1 ? "" : "s", rs_open_tracks_numbers(open).text,
		    open->set, open->device, rs_open_tracks_names(open).text,
		    rs_human_ns(open->open_ns).text);
	return rs_text_phrase(&text);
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
}
