/* python_files.h - whose a file of Python code is, by its path. */
#ifndef RS_FORMAT_PYTHON_FILES_H
#define RS_FORMAT_PYTHON_FILES_H

#include <stdbool.h>

/* In a call site, it parts the user's line from the framework's function that made the call. */
#define RS_SITE_VIA " via "

/* The path within the installed packages, or NULL if it is not among them. */
const char *rs_file_package(const char *path);
/* Not Python's, an installed package's, a launcher script's, generated or ours. Accepts NULL. */
bool rs_file_is_users(const char *path);

#endif
