#include "format/header.h"

#include <errno.h>
#include <string.h>

struct rs_file_header rs_file_header_for(enum rs_file_kind kind)
{
	struct rs_file_header header = {
		.version = RS_FORMAT_VERSION,
		.kind = (uint16_t)kind,
		.header_bytes = sizeof header,
	};

	memcpy(header.magic, RS_MAGIC, sizeof header.magic);
	return header;
}

int rs_file_header_read(struct rs_cursor *cursor, enum rs_file_kind kind,
			struct rs_file_header *header)
{
	rs_cursor_copy(cursor, header, sizeof *header);
	if (memcmp(header->magic, RS_MAGIC, sizeof header->magic) != 0 || !header->version)
		return -EBADMSG;
	if (header->version > RS_FORMAT_VERSION)
		return -EPROTONOSUPPORT;
	if (header->kind != kind || header->header_bytes < sizeof *header)
		return -EBADMSG;
	rs_cursor_part(cursor, header->header_bytes - sizeof *header);
	return cursor->failed ? -EBADMSG : 0;
}
