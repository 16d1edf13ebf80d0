#include "export/prose/phrases.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "model/label.h"

enum {
	MOST_RUNS = 6
};

struct rs_phrase rs_say_ranks(const rs_rank_list *ranks)
{
	return rs_human_ranks(ranks->items, ranks->count);
}

struct rs_phrase rs_capitalised(struct rs_phrase phrase)
{
	phrase.text[0] = (char)toupper((unsigned char)phrase.text[0]);
	return phrase;
}

struct rs_phrase rs_say_who(const struct rs_attempt *attempt, const rs_rank_list *ranks)
{
	const struct rs_rank *first =
		ranks->count ? rs_attempt_rank(attempt, ranks->items[0]) : NULL;
	const char *host = first ? first->host : NULL;
	struct rs_text text = { 0 };

	RS_EACH(number, *ranks) {
		const struct rs_rank *rank = rs_attempt_rank(attempt, *number);
		host = rank && rank->host == host ? host : NULL;
	}
	rs_text_add(&text, "%s", rs_say_ranks(ranks).text);
	if (host && ranks->count == 1 && first->pid)
		rs_text_add(&text, " (%.64s, pid %d)", host, first->pid);
	else if (host)
		rs_text_add(&text, " (%.64s)", host);
	return rs_text_phrase(&text);
}

struct rs_phrase rs_say_call(const struct rs_made_call *call, bool other_end)
{
	unsigned kind = other_end && rs_kind_is_p2p(call->kind) ? RS_SEND + RS_RECV - call->kind
								: call->kind;
	int32_t peer = other_end ? call->rank : call->peer;
	struct rs_text text = { 0 };

	if (!call->group) {
		rs_text_add(&text, "%s", call->site ? call->site : "connecting");
		return rs_text_phrase(&text);
	}
	rs_text_add(&text, "%s", rs_kind_name(kind) ? rs_kind_name(kind) : "collective");
	if (call->seq)
		rs_text_add(&text, " #%u", call->seq);
	if (rs_kind_is_p2p(kind) && peer >= 0)
		rs_text_add(&text, " %s rank %d", kind == RS_SEND ? "to" : "from", peer);
	rs_text_add(&text, " on group %s", call->group->label);
	return rs_text_phrase(&text);
}

struct rs_phrase rs_say_call_at(const struct rs_made_call *call)
{
	struct rs_text text = { 0 };

	rs_text_add(&text, "%s", rs_say_call(call, false).text);
	if (call->group && call->site)
		rs_text_add(&text, " at %s", rs_site_label(call->site));
	return rs_text_phrase(&text);
}

struct rs_phrase rs_say_arguments(const struct rs_made_call *call, bool with_number)
{
	struct rs_text text = { 0 };

	rs_text_add(&text, "%s", rs_kind_name(call->kind));
	if (with_number && call->seq)
		rs_text_add(&text, " #%u", call->seq);
	if (call->bytes != RS_NO_BYTES && call->kind != RS_BARRIER)
		rs_text_add(&text, " with %" PRIu64 " bytes", call->bytes);
	if (rs_dtype_name(call->dtype))
		rs_text_add(&text, " of %s", rs_dtype_name(call->dtype));
	if (call->peer >= 0 && !rs_kind_is_p2p(call->kind))
		rs_text_add(&text, " (root %d)", call->peer);
	if (call->site)
		rs_text_add(&text, " at %s", rs_site_label(call->site));
	return rs_text_phrase(&text);
}

struct rs_phrase rs_say_ending(const struct rs_rank *rank)
{
	struct rs_text text = { 0 };

	if (rank->ending == RS_ENDING_EXITED)
		rs_text_add(&text, "exited with status %d", rank->status);
	else if (rank->ending == RS_ENDING_SIGNALED)
		rs_text_add(&text, "died of signal %d (%s)", rank->status, strsignal(rank->status));
	else
		rs_text_add(&text, "%s",
			    rank->ending == RS_ENDING_ALIVE ? "still running"
							    : "died with no exit of its own");
	return rs_text_phrase(&text);
}

struct rs_phrase rs_say_whereabouts(const struct rs_whereabouts *seen)
{
	const struct rs_made_call *last = &seen->last_call;
	struct rs_text text = { 0 };

	if (seen->span_kind == RS_SPAN_DATA_LOADER)
		rs_text_add(&text, "in its data loader");
	else if (seen->span_kind == RS_SPAN_GC)
		rs_text_add(&text, "in garbage collection");
	else if (seen->span_name)
		rs_text_add(&text, "%s %.80s",
			    seen->span_kind == RS_SPAN_CONNECT ? "connecting, in" : "in",
			    seen->span_name);
	if (last->site)
		rs_text_add(&text, "%s %s", text.count ? " after" : "at",
			    rs_site_label(last->site));
	else if (rs_kind_name(last->kind) && last->seq)
		rs_text_add(&text, "%s %s #%u", text.count ? " after" : "at",
			    rs_kind_name(last->kind), last->seq);
	return rs_text_phrase(&text);
}

struct rs_phrase rs_say_stop(const struct rs_stopped_link *stop)
{
	static const char *const wait_phrases[RS_WAIT_COUNT] = {
		[RS_WAIT_NONE] = "has not begun its next step",
		[RS_WAIT_SEND_GPU] = "waits for its own GPU to produce the data",
		[RS_WAIT_SEND_PEER] = "waits for the receiver to be ready",
		[RS_WAIT_SEND_WIRE] = "waits for the network to take the data",
		[RS_WAIT_RECV_WIRE] = "waits for the data to arrive",
		[RS_WAIT_RECV_FLUSH] = "waits for the data to be flushed to its GPU",
		[RS_WAIT_RECV_GPU] = "waits for its own GPU to consume the data",
	};
	const struct rs_link *link = &stop->link;
	struct rs_text text = { 0 };

	rs_text_add(&text, "on channel %u, rank %d %s rank %d, and after %u of %u steps %s",
		    link->channel, stop->rank, link->sends ? "sends to" : "receives from",
		    stop->peer, link->steps_done, link->steps, wait_phrases[link->wait]);
	return rs_text_phrase(&text);
}

struct rs_phrase rs_say_open_names(const struct rs_open_tracks *open)
{
	struct rs_text text = { 0 };

	RS_EACH(name, open->names)
		rs_text_add(&text, "%s%s", text.count ? " > " : "", *name);
	return rs_text_phrase(&text);
}

struct rs_phrase rs_say_blocks(const struct rs_open_tracks *open)
{
	struct rs_text text = { 0 };

	rs_text_add(&text, "block%s ", open->tracks.count == 1 ? "" : "s");
	rs_text_add_ranges(&text, open->tracks.items, open->tracks.count, MOST_RUNS);
	rs_text_add(&text, " of set %d on GPU %u had been in '%.100s' for %s", open->set,
		    open->device, rs_say_open_names(open).text, rs_human_ns(open->open_ns).text);
	return rs_text_phrase(&text);
}
