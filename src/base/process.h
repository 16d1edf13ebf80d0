/* process.h - children that may be stuck in a file system for good, and must hold up nobody. */
#ifndef RS_BASE_PROCESS_H
#define RS_BASE_PROCESS_H

/* In a forked child: `fd` becomes its standard error, and it keeps no other descriptor. */
void rs_keep_only_descriptor(int fd);

#endif
