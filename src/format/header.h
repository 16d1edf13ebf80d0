/* header.h - how each file of a recording begins. */
#ifndef RS_FORMAT_HEADER_H
#define RS_FORMAT_HEADER_H

#include "format/bytes.h"
#include "format/layout.h"

struct rs_file_header rs_file_header_for(enum rs_file_kind kind);
/* Skips the header. -EPROTONOSUPPORT for a newer version, -EBADMSG for anything else amiss. */
int rs_file_header_read(struct rs_cursor *cursor, enum rs_file_kind kind,
			struct rs_file_header *header);

#endif
