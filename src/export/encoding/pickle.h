/* pickle.h - writes plain data in Python's pickle protocol 2. Nothing in it names or runs code. */
#ifndef RS_EXPORT_ENCODING_PICKLE_H
#define RS_EXPORT_ENCODING_PICKLE_H

#include "export/encoding/out.h"

/* One value goes between these. */
void rs_pickle_begin(struct rs_out *out);
void rs_pickle_end(struct rs_out *out);

void rs_pickle_none(struct rs_out *out);
void rs_pickle_bool(struct rs_out *out, bool value);
void rs_pickle_int(struct rs_out *out, int64_t value);
/* Broken UTF-8, which Python would refuse, becomes U+FFFD. */
void rs_pickle_text(struct rs_out *out, const char *text);
/* For text that is known to be sound. */
void rs_pickle_utf8(struct rs_out *out, const char *text, size_t length);
/* Turns the last two values into a tuple. */
void rs_pickle_make_pair(struct rs_out *out);

void rs_pickle_begin_list(struct rs_out *out);
void rs_pickle_end_list(struct rs_out *out);
/* Keys and values take turns. */
void rs_pickle_begin_dict(struct rs_out *out);
void rs_pickle_end_dict(struct rs_out *out);

#endif
