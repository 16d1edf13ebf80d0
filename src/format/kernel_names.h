/* kernel_names.h - which GPU kernels communicate, by their names, mangled or not. */
#ifndef RS_FORMAT_KERNEL_NAMES_H
#define RS_FORMAT_KERNEL_NAMES_H

#include <stdbool.h>

/* NCCL's, RCCL's or MSCCL's, and so the kernel of a collective call. Both accept NULL. */
bool rs_kernel_is_of_a_call(const char *name);
/* That, or of a library whose kernels talk to each other by themselves. */
bool rs_kernel_communicates(const char *name);

#endif
