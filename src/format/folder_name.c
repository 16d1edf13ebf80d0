#include "format/folder_name.h"

#include <stdlib.h>
#include <string.h>

enum {
	STAMP_DIGITS = 13,
	STAMP_SLACK_US = 1000, /* a stamp is the process's start, stirred a little to be unique */
};

struct rs_folder_name rs_folder_name_of(const char *path)
{
	const char *stamp = strrchr(path, '-');
	const char *pid = stamp ? memrchr(path, '-', (size_t)(stamp - path)) : NULL;

	if (!pid || pid + 1 + strspn(pid + 1, "0123456789") != stamp ||
	    strspn(stamp + 1, "0123456789abcdef") != STAMP_DIGITS)
		return (struct rs_folder_name){ 0 };
	const char *rest = stamp + 1 + STAMP_DIGITS;
	if (rest[strspn(rest, "/")])
		return (struct rs_folder_name){ 0 };
	return (struct rs_folder_name){ strtoll(pid + 1, NULL, 10), strtoll(stamp + 1, NULL, 16) };
}

bool rs_folder_name_contradicts(struct rs_folder_name name, int64_t pid, int64_t began_ns)
{
	return name.pid &&
	       (name.pid != pid || llabs(name.began_us - began_ns / 1000) > STAMP_SLACK_US);
}

void rs_folder_name_write(struct rs_buffer *out, const char *path)
{
	struct rs_folder_name name = rs_folder_name_of(path);

	rs_buffer_add_varint(out, (uint64_t)name.pid);
	rs_buffer_add_varint(out, (uint64_t)name.began_us);
}

struct rs_folder_name rs_folder_name_read(struct rs_cursor *in)
{
	uint64_t pid = rs_cursor_varint(in), began_us = rs_cursor_varint(in);

	if (in->failed || began_us >> 4 * STAMP_DIGITS)
		return (struct rs_folder_name){ 0 };
	return (struct rs_folder_name){ (int64_t)pid, (int64_t)began_us };
}
