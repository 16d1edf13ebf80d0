/* held.h - recordings from archives. A process's files are read together, so all stay in memory. */
#ifndef RS_IMPORT_NATIVE_HELD_H
#define RS_IMPORT_NATIVE_HELD_H

#include "base/stream.h"

/* Any thread. Whether the file is one of a recording's; if so, it now reads as if at that path. */
bool rs_hold_if_ours(const char *path, struct rs_stream *stream);
bool rs_folder_is_held(const char *path);
void rs_release_held_files(void);

#endif
