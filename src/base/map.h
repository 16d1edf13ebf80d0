/* map.h - a hash table from 64-bit keys to 64-bit values. A zeroed map is empty. One thread. */
#ifndef RS_BASE_MAP_H
#define RS_BASE_MAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct rs_map {
	struct rs_map_cell *cells;
	size_t count, capacity;
};

/* Lends the value of key until the next insertion, or returns NULL. */
uint64_t *rs_map_find(const struct rs_map *map, uint64_t key);
/* The same, but inserts the key with the value 0 when it is missing. */
uint64_t *rs_map_at(struct rs_map *map, uint64_t key);
/* Numbers keys 0, 1, 2... as they are first seen, to index an array kept beside the map. */
size_t rs_map_number(struct rs_map *map, uint64_t key);
void rs_map_fini(struct rs_map *map);

/* Folds a value into a key. Wide enough that distinct compound keys are taken not to collide. */
static inline uint64_t rs_hash_mix(uint64_t hash, uint64_t value)
{
	hash = ((hash << 27 | hash >> 37) * 0x9e3779b97f4a7c15U + value + 1) * 0xbf58476d1ce4e5b9U;
	hash = (hash ^ hash >> 29) * 0x94d049bb133111ebU;
	return hash ^ hash >> 32;
}

uint64_t rs_hash_bytes(const void *bytes, size_t length);

#endif
