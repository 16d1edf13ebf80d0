/* folder_name.h - what the name HOST-PID-STAMP says of the process whose folder it is. */
#ifndef RS_FORMAT_FOLDER_NAME_H
#define RS_FORMAT_FOLDER_NAME_H

#include "format/bytes.h"

/* Zeroed for a name of another form, as anyone may rename a folder. */
struct rs_folder_name {
	int64_t pid, began_us;
};

struct rs_folder_name rs_folder_name_of(const char *path);
bool rs_folder_name_contradicts(struct rs_folder_name name, int64_t pid, int64_t began_ns);

/* Logs and states carry their folder's name, so that one of another process can be told. */
void rs_folder_name_write(struct rs_buffer *out, const char *path);
/* Zeroed if the file has none. */
struct rs_folder_name rs_folder_name_read(struct rs_cursor *in);

#endif
