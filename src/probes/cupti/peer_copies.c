#include "probes/cupti/peer_copies.h"

#include "probes/cupti/library.h"
#include "recorder/warn.h"

#define FIRST_SAFE_VERSION 130200

/* Two threads each set one flag and then read the other, so at least one sees both. */
static bool is_wanted, has_graphs;

int rs_peer_copies_watch_graphs(void *subscriber)
{
	uint32_t version = 0;

	rs_cupti.version(&version);
	return version >= FIRST_SAFE_VERSION
		       ? RS_CUPTI_OK
		       : rs_cupti.enable_callback(1, subscriber, RS_CUPTI_RESOURCES,
						  RS_CUPTI_GRAPH_CREATED);
}

static void warn(void)
{
	rs_warn(RS_TROUBLE_PEER_COPIES,
		"--gpu leaves out copies between GPUs from the first CUDA graph on, as this CUPTI "
		"would crash the graph; use CUPTI 13.2 or later to see them");
}

int rs_peer_copies_start(void)
{
	int result = RS_CUPTI_OK;

	if (!__atomic_load_n(&has_graphs, __ATOMIC_SEQ_CST))
		result = rs_cupti.enable(RS_CUPTI_PEER_COPY);
	__atomic_store_n(&is_wanted, true, __ATOMIC_SEQ_CST);
	if (__atomic_load_n(&has_graphs, __ATOMIC_SEQ_CST)) {
		rs_peer_copies_stop();
		warn();
	}
	return result;
}

void rs_peer_copies_stop(void)
{
	rs_cupti.disable(RS_CUPTI_PEER_COPY);
	__atomic_store_n(&is_wanted, false, __ATOMIC_SEQ_CST);
}

void rs_peer_copies_note_graph(void)
{
	__atomic_store_n(&has_graphs, true, __ATOMIC_SEQ_CST);
	if (__atomic_load_n(&is_wanted, __ATOMIC_SEQ_CST)) {
		rs_peer_copies_stop();
		warn();
	}
}
