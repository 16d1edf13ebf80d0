/* Compares what two runs say of themselves: their size, settings and versions. */
#include <string.h>

#include "analysis/diff/parts.h"
#include "base/text.h"

enum {
	MOST_VALUES = 4 /* shown of a key whose value differs between ranks */
};

struct entry {
	const char *section, *key, *value;
	int run;
};

struct ledger {
	struct rs_model *pool;
	RS_ARRAY(struct entry) entries;
	struct rs_map seen;
};

static void enter(struct ledger *ledger, int run, const char *section, struct rs_fact fact)
{
	uint64_t key = rs_hash_mix(rs_hash_mix((uintptr_t)section, (uintptr_t)fact.key),
				   rs_hash_mix((uintptr_t)fact.value, (uint64_t)run));

	if (fact.key && fact.value && !(*rs_map_at(&ledger->seen, key))++)
		*RS_PUSH(ledger->entries) = (struct entry){ section, fact.key, fact.value, run };
}

static void enter_run(struct ledger *ledger, int run, const struct rs_model *model)
{
	struct rs_map hosts = { 0 };
	int32_t ranks = rs_model_last_attempt(model).world_size;

	RS_EACH(rank, model->ranks) {
		if (rank->host)
			rs_map_at(&hosts, (uintptr_t)rank->host);
		RS_EACH(fact, rank->settings)
			enter(ledger, run, "setting", *fact);
		RS_EACH(fact, rank->versions)
			enter(ledger, run, "version", *fact);
	}
	enter(ledger, run, "job",
	      (struct rs_fact){ "ranks", rs_model_format(ledger->pool, "%d", ranks) });
	if (hosts.count)
		enter(ledger, run, "job",
		      (struct rs_fact){ "hosts",
					rs_model_format(ledger->pool, "%zu", hosts.count) });
	rs_map_fini(&hosts);
}

static int by_key(const struct entry *a, const struct entry *b)
{
	int order = strcmp(a->section, b->section);

	return order ? order : strcmp(a->key, b->key);
}

static int by_key_then_value(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;
	int order = by_key(a, b);

	return order ? order : strcmp(a->value, b->value);
}

static const char *join_values(struct rs_model *pool, const struct entry *first,
			       const struct entry *end, int run)
{
	struct rs_text text = { 0 };
	size_t count = 0;

	for (const struct entry *entry = first; entry < end; entry++)
		if (entry->run == run && count++ < MOST_VALUES)
			rs_text_add(&text, "%s%s", count > 1 ? " | " : "", entry->value);
	if (count > MOST_VALUES)
		rs_text_add(&text, " and %zu more", count - MOST_VALUES);
	const char *joined = count ? rs_model_string(pool, text.items ? text.items : "") : NULL;
	RS_CLEAR(text);
	return joined;
}

void rs_diff_facts(struct rs_diff *diff)
{
	struct ledger ledger = { .pool = diff->models[0] };

	for (int run = 0; run < 2; run++)
		enter_run(&ledger, run, diff->models[run]);
	RS_SORT(ledger.entries, by_key_then_value);
	for (size_t i = 0, next = 0; i < ledger.entries.count; i = next) {
		const struct entry *entries = ledger.entries.items;
		struct rs_diff_fact fact = { entries[i].section, entries[i].key };
		while (next < ledger.entries.count && !by_key(&entries[i], &entries[next]))
			next++;
		for (int run = 0; run < 2; run++)
			fact.values[run] =
				join_values(ledger.pool, entries + i, entries + next, run);
		if (fact.values[0] != fact.values[1])
			*RS_PUSH(diff->facts) = fact;
	}
	RS_CLEAR(ledger.entries);
	rs_map_fini(&ledger.seen);
}
