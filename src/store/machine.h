/* machine.h - hashes that tell whether a recording was made here. Each is 0 when unknown. */
#ifndef RS_STORE_MACHINE_H
#define RS_STORE_MACHINE_H

#include <stdint.h>

/* This boot of this machine. */
int64_t rs_machine_boot(void);
/* The processes that this one can name by their ids. */
int64_t rs_machine_pid_space(void);

#endif
