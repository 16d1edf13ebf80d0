/* message.h - what Ringside itself says on standard error. */
#ifndef RS_EXPORT_TEXT_MESSAGE_H
#define RS_EXPORT_TEXT_MESSAGE_H

#include <stdarg.h>

/* Prints "ringside: " and one line, with control characters made harmless. */
void rs_message(const char *format, ...) __attribute__((format(printf, 1, 2)));
void rs_message_list(const char *format, va_list args) __attribute__((format(printf, 1, 0)));

#endif
