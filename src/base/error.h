/* error.h - a failure in words. Only the command line prints it. */
#ifndef RS_BASE_ERROR_H
#define RS_BASE_ERROR_H

struct rs_error {
	char message[1024]; /* the file, the cause and the remedy */
};

/* Stores the message and returns code, which is a negative errno. */
int rs_fail(struct rs_error *error, int code, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

#endif
