/* preload.h - keeps the interposer in front where a command sets LD_PRELOAD for its ranks. */
#ifndef RS_SUPERVISOR_PRELOAD_H
#define RS_SUPERVISOR_PRELOAD_H

#include "base/memory.h"

/* Owns its words. The last is NULL. */
typedef RS_ARRAY(char *) rs_command;

/* A copy of the command, changed only if `interposer` is a path. */
rs_command rs_command_with_preload(const char *const *command, const char *interposer);
void rs_command_fini(rs_command *command);

#endif
