/* next_plugin.h - finds the plugin that NCCL would have loaded, and speaks its version. */
#ifndef RS_NCCL_NEXT_PLUGIN_H
#define RS_NCCL_NEXT_PLUGIN_H

#include "probes/nccl/abi.h"

/* Its newest interface up to `newest`, or NULL. Warns if one was named and cannot be used. */
const struct rs_nccl_plugin *rs_next_plugin_find(int newest, int *version);

/* The event types that a plugin of that version gets when it sets that mask. */
int rs_next_plugin_events(int mask, int version);

/* Rewrites an event for an older interface. `out` is zeroed, and of the largest event's size. */
void rs_next_plugin_translate(const void *event, int version, void *out, int out_version);
void rs_nccl_put(void *event, int version, enum rs_nccl_field field, uint64_t value);

#endif
