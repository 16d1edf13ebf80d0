/*
 * chain.h - NCCL loads one profiler plugin, so we pass its events on to the one that we displace.
 */
#ifndef RS_NCCL_CHAIN_H
#define RS_NCCL_CHAIN_H

#include "format/layout.h"
#include "probes/nccl/abi.h"
#include "probes/nccl/handle.h"

extern const struct rs_nccl_plugin *rs_next_plugin;

static inline bool rs_chain_is_active(void)
{
	return __builtin_expect(RS_LOAD(rs_next_plugin) != NULL, 0);
}

/* At each init, one at a time. Looks for the next plugin. */
void rs_chain_load(const struct rs_nccl_greeting *greeting);
/* Returns the context for NCCL. */
rs_handle rs_chain_greet(const struct rs_nccl_greeting *given, rs_handle our_context);
/* Returns our own context, to close. */
rs_handle rs_chain_finalize(rs_handle handle);

/* These call both our probe and the next plugin. */
rs_handle rs_chain_start(rs_handle context, const void *event, int version);
void rs_chain_stop(rs_handle handle, int version);
void rs_chain_state(rs_handle handle, int state, void *args, int version);

#endif
