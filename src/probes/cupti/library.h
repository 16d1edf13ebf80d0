/* library.h - finds a libcupti that suits the job, and becomes its one subscriber. */
#ifndef RS_CUPTI_LIBRARY_H
#define RS_CUPTI_LIBRARY_H

#include <stdbool.h>

#include "probes/cupti/abi.h"

/* Usable once rs_cupti_subscribe() has succeeded. */
extern struct rs_cupti rs_cupti;

/* Returns the subscriber, or NULL after a warning that says why not. */
void *rs_cupti_subscribe(rs_cupti_callback *callback);
/* Warns of a result that is not success. */
bool rs_cupti_succeeds(int result, const char *purpose);

#endif
