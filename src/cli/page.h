/* page.h - the file of `ringside report --html`. */
#ifndef RS_CLI_PAGE_H
#define RS_CLI_PAGE_H

#include "cli/cli.h"
#include "export/html/html.h"

/* The verb's options from window_option on are the window's. Returns an exit status. */
int rs_cli_write_page(const char *path, const struct rs_arguments *arguments, size_t window_option,
		      const struct rs_report *report, const struct rs_report *detail,
		      const struct rs_diagnosis *diagnosis);

#endif
