#include "base/pool.h"

#include <pthread.h>
#include <string.h>

#include "base/map.h"
#include "base/memory.h"

struct rs_pool {
	pthread_mutex_t lock;
	struct rs_map by_hash;
	RS_ARRAY(char *) copies;
};

struct rs_pool *rs_pool_create(void)
{
	struct rs_pool *pool = RS_NEW(struct rs_pool, 1);

	pthread_mutex_init(&pool->lock, NULL);
	return pool;
}

void rs_pool_close(struct rs_pool *pool)
{
	if (!pool)
		return;
	RS_EACH(copy, pool->copies)
		free(*copy);
	RS_CLEAR(pool->copies);
	rs_map_fini(&pool->by_hash);
	pthread_mutex_destroy(&pool->lock);
	free(pool);
}

const char *rs_pool_add(struct rs_pool *pool, const char *text, size_t length)
{
	char *found = NULL;

	length = strnlen(text, length);
	pthread_mutex_lock(&pool->lock);
	for (uint64_t hash = rs_hash_bytes(text, length); !found; hash++) {
		size_t number = rs_map_number(&pool->by_hash, hash);
		if (number == pool->copies.count)
			*RS_PUSH(pool->copies) = memcpy(rs_alloc(length + 1, 1), text, length);
		char *copy = pool->copies.items[number];
		if (strncmp(copy, text, length) == 0 && !copy[length])
			found = copy;
	}
	pthread_mutex_unlock(&pool->lock);
	return found;
}
