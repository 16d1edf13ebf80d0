#include "base/map.h"

#include <string.h>

#include "base/memory.h"

struct rs_map_cell {
	uint64_t key, value;
	bool used;
};

static struct rs_map_cell *cell_for(const struct rs_map *map, uint64_t key)
{
	size_t mask = map->capacity - 1, at = rs_hash_mix(0, key) & mask;

	while (map->cells[at].used && map->cells[at].key != key)
		at = (at + 1) & mask;
	return &map->cells[at];
}

static void grow(struct rs_map *map)
{
	struct rs_map old = *map;

	map->capacity = old.capacity ? old.capacity * 2 : 16;
	map->cells = RS_NEW(struct rs_map_cell, map->capacity);
	for (size_t i = 0; i < old.capacity; i++)
		if (old.cells[i].used)
			*cell_for(map, old.cells[i].key) = old.cells[i];
	free(old.cells);
}

uint64_t *rs_map_find(const struct rs_map *map, uint64_t key)
{
	struct rs_map_cell *cell = map->capacity ? cell_for(map, key) : NULL;

	return cell && cell->used ? &cell->value : NULL;
}

uint64_t *rs_map_at(struct rs_map *map, uint64_t key)
{
	if (map->count >= map->capacity / 2)
		grow(map);
	struct rs_map_cell *cell = cell_for(map, key);
	if (!cell->used) {
		*cell = (struct rs_map_cell){ .key = key, .used = true };
		map->count++;
	}
	return &cell->value;
}

size_t rs_map_number(struct rs_map *map, uint64_t key)
{
	size_t before = map->count;
	uint64_t *number = rs_map_at(map, key);

	if (map->count != before)
		*number = before;
	return *number;
}

void rs_map_fini(struct rs_map *map)
{
	free(map->cells);
	*map = (struct rs_map){ 0 };
}

uint64_t rs_hash_bytes(const void *bytes, size_t length)
{
	const char *at = bytes;
	uint64_t hash = length, word;

	for (; length >= sizeof word; at += sizeof word, length -= sizeof word) {
		memcpy(&word, at, sizeof word);
		hash = rs_hash_mix(hash, word);
	}
	for (word = 0; length; length--)
		word = word << 8 | (unsigned char)*at++;
	return rs_hash_mix(hash, word);
}
