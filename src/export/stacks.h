/* stacks.h - groups of stacks, for people and for programs. */
#ifndef RS_EXPORT_STACKS_H
#define RS_EXPORT_STACKS_H

#include "analysis/stacks.h"
#include "export/encoding/json_writer.h"

/* `is_brief` keeps a few groups, and of each the user's frames and the innermost. */
void rs_stacks_write_text(struct rs_out *out, const rs_stack_groups *groups, bool is_brief);
/* As the key "stacks". */
void rs_stacks_put(struct rs_json_writer *json, const rs_stack_groups *groups);

#endif
