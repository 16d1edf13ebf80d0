/* pool.h - keeps one copy of each string, so that equal text is an equal pointer. */
#ifndef RS_BASE_POOL_H
#define RS_BASE_POOL_H

#include <stddef.h>

struct rs_pool;

struct rs_pool *rs_pool_create(void);
/* Frees every string. Accepts NULL. */
void rs_pool_close(struct rs_pool *pool);
/* Any thread. Lends a terminated copy for the life of the pool. Bytes are kept as they are. */
const char *rs_pool_add(struct rs_pool *pool, const char *text, size_t length);

#endif
