/* `pg_config` and `pg_status`, and the ranks that they allow a dump to be of. */
#include <math.h>

#include "base/decimal.h"
#include "format/members.h"
#include "import/flight_recorder/dump.h"

typedef RS_ARRAY(int32_t) rank_list;

int64_t rs_dump_integer(const struct rs_tree *tree, struct rs_value value, int64_t fallback)
{
	enum {
		LONGEST_NUMBER = 32
	};
	const char *text = rs_tree_text(tree, value);

	if (text)
		rs_decimal_parse((struct rs_slice){ text, strnlen(text, LONGEST_NUMBER) }, 0,
				 &fallback);
	if (value.type == RS_VALUE_REAL && fabs(value.real) < 0x1p62)
		return llround(value.real);
	return value.type == RS_VALUE_INTEGER ? value.integer : fallback;
}

static struct rs_value field(struct rs_tree *tree, struct rs_value dict, const char *key)
{
	struct rs_values pairs = rs_tree_items(tree, dict, RS_VALUE_DICT);

	for (size_t i = 0; i + 1 < pairs.count; i += 2) {
		const char *text = rs_tree_text(tree, pairs.items[i]);
		if (text && strcmp(text, key) == 0)
			return pairs.items[i + 1];
	}
	return (struct rs_value){ 0 };
}

static const char *kept_text(struct rs_tree *tree, struct rs_model *model, struct rs_value value)
{
	const char *text = rs_tree_text(tree, value);

	if (value.type == RS_VALUE_INTEGER)
		return rs_model_format(model, "%lld", (long long)value.integer);
	tree->work += text ? strlen(text) : 0;
	return text && *text ? rs_model_string(model, text) : NULL;
}

/* From a list, or its text. None if any is out of range. */
static void read_ranks(struct rs_tree *tree, struct rs_value value, rank_list *ranks)
{
	struct rs_values listed = rs_tree_items(tree, value, RS_VALUE_LIST);
	const char *text = rs_tree_text(tree, value);
	bool is_sound = true;

	ranks->count = 0;
	RS_EACH(item, listed) {
		int64_t rank = rs_dump_integer(tree, *item, -1);
		is_sound &= rank >= 0 && rank < RS_MOST_RANKS;
		*RS_PUSH(*ranks) = (int32_t)rank;
	}
	tree->work += text ? strlen(text) : 0;
	for (const char *at = text; at && *at && is_sound;) {
		const char *first = at;
		int32_t rank = 0;
		for (; *at >= '0' && *at <= '9' && rank < RS_MOST_RANKS; at++)
			rank = rank * 10 + (*at - '0');
		is_sound = rank < RS_MOST_RANKS;
		if (at > first)
			*RS_PUSH(*ranks) = rank;
		else
			at++;
	}
	if (!is_sound || ranks->count > RS_MOST_RANKS)
		ranks->count = 0;
}

static int compare_ranks(const void *left, const void *right)
{
	return RS_COMPARE(*(const int32_t *)left, *(const int32_t *)right);
}

/* A process lists only the groups that it is in. False if that leaves no rank. */
static bool narrow(struct rs_dump *dump, rank_list *ranks)
{
	size_t kept = 0;

	RS_SORT(*ranks, compare_ranks);
	if (!dump->candidates.count)
		RS_EACH(rank, *ranks)
			*RS_PUSH(dump->candidates) = *rank;
	RS_EACH(rank, dump->candidates)
		if (bsearch(rank, ranks->items, ranks->count, sizeof *rank, compare_ranks))
			dump->candidates.items[kept++] = *rank;
	dump->candidates.count = kept;
	return kept;
}

/* Returns whether they are all the ranks from 0, in order. */
static bool note_ranks(struct rs_dump *dump, const rank_list *ranks)
{
	bool is_whole = true;

	RS_EACH(rank, *ranks) {
		dump->listed_ranks = RS_MAX(dump->listed_ranks, *rank + 1);
		is_whole &= *rank == rank - ranks->items;
	}
	return is_whole;
}

static void list_group(struct rs_dump *dump, struct rs_model *model, struct rs_listed_group group,
		       const rank_list *ranks)
{
	struct rs_buffer members = { 0 };

	rs_members_write(&members, ranks->items, ranks->count);
	group.members = members.failed ? NULL : rs_model_string(model, (const char *)members.bytes);
	free(members.bytes);
	*RS_PUSH(dump->listed) = group;
	dump->lists_world |= group.description && strcmp(group.description, "default_pg") == 0;
}

static void read_config(struct rs_dump *dump, struct rs_tree *tree, struct rs_model *model,
			struct rs_values rows)
{
	rank_list ranks = { 0 };
	int32_t bound = RS_MOST_RANKS;
	bool is_own = true;

	for (size_t i = 0; i + 1 < rows.count && !rs_tree_is_overworked(tree); i += 2) {
		struct rs_value row = rows.items[i + 1];
		struct rs_listed_group group = {
			.name = kept_text(tree, model, rows.items[i]),
			.description = kept_text(tree, model, field(tree, row, "desc")),
		};
		read_ranks(tree, row.type == RS_VALUE_DICT ? field(tree, row, "ranks") : row,
			   &ranks);
		bool is_whole = note_ranks(dump, &ranks);
		/* Gloo files every group under the empty name. */
		if (!group.name || !ranks.count)
			continue;
		list_group(dump, model, group, &ranks);
		if (is_whole)
			bound = RS_MIN(bound, (int32_t)ranks.count);
		else if (is_own)
			is_own = narrow(dump, &ranks);
	}
	while (dump->candidates.count &&
	       dump->candidates.items[dump->candidates.count - 1] >= bound)
		dump->candidates.count--;
	RS_CLEAR(ranks);
}

void rs_dump_read_tables(struct rs_dump *dump, struct rs_tree *tree, struct rs_model *model,
			 struct rs_value config, struct rs_value status)
{
	enum {
		MOST_STATUSES = 2 * 4096
	};
	struct rs_values rows = rs_tree_items(tree, status, RS_VALUE_DICT);

	read_config(dump, tree, model, rs_tree_items(tree, config, RS_VALUE_DICT));
	for (size_t i = 0; i + 1 < RS_MIN(rows.count, MOST_STATUSES); i += 2) {
		struct rs_value row = rows.items[i + 1];
		*RS_PUSH(dump->statuses) = (struct rs_group_status){
			rs_dump_integer(tree, rows.items[i], -1),
			rs_dump_integer(tree, field(tree, row, "last_enqueued_collective"), -1),
			rs_dump_integer(tree, field(tree, row, "last_completed_collective"), -1),
		};
	}
}
