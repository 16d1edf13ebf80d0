/* The recorder's library, run as a program. Its standard input is a socket to the rank. */
#include "recorder/helper.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "probes/readings/readings.h"
#include "recorder/disk.h"

#ifdef __x86_64__
__attribute__((force_align_arg_pointer))
#endif
__attribute__((used)) void
rs_helper_main(void)
{
	const char *role = getenv(RS_HELPER_ROLE);

	prctl(PR_SET_NAME, role ? "ringside-node" : "ringside-write");
	if (!role)
		rs_disk_serve();
	else if (strcmp(role, "gpus") == 0 &&
		 fork()) /* so that one driver cannot hold up the other */
		rs_gpus_serve();
	else
		rs_ports_serve();
	_exit(0);
}
