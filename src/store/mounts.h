/* mounts.h - which file system a path is on, found without a call that could wait for a server. */
#ifndef RS_STORE_MOUNTS_H
#define RS_STORE_MOUNTS_H

#include <stdbool.h>

/*
 * Whether the path, which need not exist, is on ext4, XFS, tmpfs or overlayfs. Elsewhere a call or
 * a mapped page may wait for a server, or a page need new room when it is written again.
 */
bool rs_is_local(const char *path);

#endif
