/* Which rank each dump is of. PyTorch puts that only in the file's name, which people change. */
#include <ctype.h>
#include <string.h>

#include "format/members.h"
#include "import/flight_recorder/dump.h"
#include "import/numbering.h"

#define CLOCK_SLACK_NS 60000000000

enum {
	PLACES = 8, /* the numbers in a path that are looked at, from its end */
};

struct numbers {
	int32_t at[PLACES]; /* -1 for none, or for one that the content rules out */
	int32_t labelled;   /* the last that follows the word "rank", or -1 */
};

static bool may_be(const struct rs_dump *dump, long rank)
{
	bool is_candidate = !dump->candidates.count;

	RS_EACH(candidate, dump->candidates)
		is_candidate |= *candidate == rank;
	return is_candidate && rank < (dump->lists_world ? dump->listed_ranks : RS_MOST_RANKS);
}

static struct numbers numbers_of(const struct rs_dump *dump)
{
	const char *path = dump->rank.path;
	struct numbers numbers;
	size_t place = 0;

	memset(&numbers, 0xff, sizeof numbers);
	for (size_t i = strlen(path); i-- && place < PLACES;) {
		const char *at = path + i;
		if (!isdigit((unsigned char)*at) || (i && isdigit((unsigned char)at[-1])))
			continue;
		long number = strtol(at, NULL, 10);
		if (!rs_number_is_no_rank(path, at))
			numbers.at[place++] = may_be(dump, number) ? (int32_t)number : -1;
	}
	int32_t named = rs_rank_named_in(path);
	numbers.labelled = named >= 0 && may_be(dump, named) ? named : -1;
	return numbers;
}

/*
 * Scores the numbers at one place in the paths as ranks, by how many dumps they tell apart. The
 * place `PLACES` means the number after the word "rank".
 */
static size_t merit_of(const struct numbers *numbers, size_t count, size_t place)
{
	struct rs_map seen = { 0 };
	size_t highest = 0;

	for (size_t i = 0; i < count; i++) {
		int32_t number = place == PLACES ? numbers[i].labelled : numbers[i].at[place];
		if (number >= 0) {
			rs_map_at(&seen, (uint64_t)number);
			highest = RS_MAX(highest, (size_t)number);
		}
	}
	/* Ranks are dense from 0, and process ids are not. */
	size_t merit =
		2 * seen.count + (seen.count && (place == PLACES || highest < 8 * count + 64));
	rs_map_fini(&seen);
	return merit;
}

static size_t best_place(const struct numbers *numbers, size_t count)
{
	size_t best = PLACES, best_merit = merit_of(numbers, count, PLACES);

	for (size_t place = 0; place < PLACES; place++) {
		size_t merit = merit_of(numbers, count, place);
		if (merit > best_merit) {
			best = place;
			best_merit = merit;
		}
	}
	return best;
}

/* A dump's rank, from the groups that it lists or its index in a message's name; or -1. */
static int32_t rank_by_content(const struct rs_dump *dump)
{
	if (dump->candidates.count == 1)
		return dump->candidates.items[0];
	for (size_t i = 0; i < dump->uses.count; i++)
		RS_EACH(group, dump->listed) {
			int32_t index = dump->uses.items[i].own_index;
			if (index < 0)
				break;
			if (group->name != dump->rank.memberships.items[i].name || !group->members)
				continue;
			int32_t *members = RS_NEW(int32_t, (size_t)index + 1);
			size_t count = rs_members_read(group->members, members, (size_t)index + 1);
			int32_t rank = members[index];
			free(members);
			/* A pair with a communicator of its own may count only itself. */
			return count > (size_t)index && may_be(dump, rank) ? rank : -1;
		}
	return -1;
}

static int32_t guess(const struct rs_dump *dump, const struct numbers *numbers,
		     const struct rs_map *taken)
{
	const char *slash = strrchr(dump->rank.path, '/');
	bool name_has_number = strpbrk(slash ? slash : dump->rank.path, "0123456789");
	int32_t rank = 0;

	for (size_t place = 0; name_has_number && place < PLACES; place++)
		if (numbers->at[place] >= 0 && !rs_map_find(taken, (uint64_t)numbers->at[place]))
			return numbers->at[place];
	RS_EACH(candidate, dump->candidates)
		if (!rs_map_find(taken, (uint64_t)*candidate))
			return *candidate;
	while (rs_map_find(taken, (uint64_t)rank))
		rank++;
	return rank;
}

static void name_ranks(rs_dumps *dumps, struct rs_model *model)
{
	struct numbers *numbers = RS_NEW(struct numbers, dumps->count);
	struct rs_map taken = { 0 };

	for (size_t i = 0; i < dumps->count; i++)
		numbers[i] = numbers_of(&dumps->items[i]);
	size_t place = best_place(numbers, dumps->count);
	/* A number that all share, as in the folder's name, is no rank. */
	bool tells_apart = dumps->count == 1 || merit_of(numbers, dumps->count, place) >= 4;
	for (size_t i = 0; i < dumps->count; i++) {
		struct rs_dump *dump = &dumps->items[i];
		int32_t named = place == PLACES ? numbers[i].labelled : numbers[i].at[place];
		const char *slash = strrchr(dump->rank.path, '/');
		if (!tells_apart && slash && !strpbrk(slash, "0123456789"))
			named = numbers[i].labelled;
		int32_t shown = rank_by_content(dump);
		dump->rank.rank = shown >= 0 ? shown : named;
		if (dump->rank.rank >= 0)
			rs_map_at(&taken, (uint64_t)dump->rank.rank);
	}
	RS_EACH(dump, *dumps) {
		if (dump->rank.rank >= 0)
			continue;
		dump->rank.rank = guess(dump, &numbers[dump - dumps->items], &taken);
		rs_map_at(&taken, (uint64_t)dump->rank.rank);
		rs_model_warn(model, "rank-guessed",
			      "%s does not say which rank it is of, and is shown as rank %d; end "
			      "each dump's name with its global rank, as PyTorch does",
			      dump->rank.path, dump->rank.rank);
	}
	rs_map_fini(&taken);
	free(numbers);
}

static int compare_paths(const void *left, const void *right)
{
	return strverscmp(((const struct rs_dump *)left)->rank.path,
			  ((const struct rs_dump *)right)->rank.path);
}

static bool is_gloos(const struct rs_dump *dump)
{
	const struct rs_membership *first = dump->rank.memberships.items;

	return first && first->backend && strcmp(first->backend, "gloo") == 0;
}

static size_t count_open(const struct rs_dump *dump)
{
	size_t count = 0;

	RS_EACH(op, dump->rank.ops)
		count += rs_state_in_flight(op->state);
	return count;
}

static bool has_sites(const struct rs_dump *dump)
{
	return dump->rank.calls.count && dump->rank.calls.items[0].site;
}

/* Sorts by rank, and a rank's best dump first. A job with NCCL and Gloo writes one for each. */
static int compare_worth(const void *left, const void *right)
{
	const struct rs_dump *a = left, *b = right;
	int order = RS_COMPARE(a->rank.rank, b->rank.rank);

	order = order ? order : RS_COMPARE(is_gloos(a), is_gloos(b));
	order = order ? order : RS_COMPARE(b->last_call_ns, a->last_call_ns);
	order = order ? order : RS_COMPARE(a->rank.ends_early, b->rank.ends_early);
	order = order ? order : RS_COMPARE(count_open(a), count_open(b));
	order = order ? order : RS_COMPARE(has_sites(b), has_sites(a));
	return order ? order : compare_paths(a, b);
}

/* When most ranks made their first call, if their dumps reach back to it; or RS_NO_TIME. */
static int64_t job_began_ns(const rs_dumps *dumps)
{
	const struct rs_dump *newest = dumps->items;
	int64_t began_ns = INT64_MAX;
	size_t witnesses = 0;

	RS_EACH(dump, *dumps)
		newest = dump->last_call_ns > newest->last_call_ns ? dump : newest;
	RS_EACH(dump, *dumps)
		if (dump->last_call_ns != RS_NO_TIME && !rs_rank_lost_ops(&dump->rank) &&
		    dump->last_call_ns + CLOCK_SLACK_NS > newest->rank.began_ns) {
			began_ns = RS_MIN(began_ns, dump->rank.began_ns);
			witnesses++;
		}
	return 2 * witnesses > dumps->count ? began_ns : RS_NO_TIME;
}

static void keep_latest(rs_dumps *dumps, struct rs_model *model)
{
	const char *unused = NULL, *used = NULL;
	size_t kept = 0;

	RS_SORT(*dumps, compare_worth);
	RS_EACH(dump, *dumps) {
		if (!kept || dumps->items[kept - 1].rank.rank != dump->rank.rank) {
			dumps->items[kept++] = *dump;
			continue;
		}
		used = used ? used : dumps->items[kept - 1].rank.path;
		unused = unused ? unused : dump->rank.path;
		rs_dump_fini(dump);
	}
	if (unused)
		rs_model_warn(
			model, "dumps-unused",
			"only the latest dump of each rank is used, such as %s and not %s; to "
			"read others, or one job of several, name them alone",
			used, unused);
	dumps->count = kept;
}

/* A rank that writes no dump leaves the one from its last job in place. */
static void drop_earlier_jobs(rs_dumps *dumps, struct rs_model *model)
{
	int64_t began_ns = job_began_ns(dumps);
	size_t kept = 0;

	RS_EACH(dump, *dumps) {
		if (dump->last_call_ns == RS_NO_TIME ||
		    dump->last_call_ns + CLOCK_SLACK_NS > began_ns) {
			dumps->items[kept++] = *dump;
			continue;
		}
		rs_model_warn(model, "dumps-unused",
			      "%s ends before the other dumps begin, so it is taken to be of an "
			      "earlier job; if not, check its host's clock",
			      dump->rank.path);
		rs_dump_fini(dump);
	}
	dumps->count = kept;
}

void rs_dumps_settle_ranks(rs_dumps *dumps, struct rs_model *model)
{
	RS_SORT(*dumps, compare_paths);
	name_ranks(dumps, model);
	keep_latest(dumps, model);
	drop_earlier_jobs(dumps, model);
}
