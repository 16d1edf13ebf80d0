#include "import/numbering.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/sets.h"
#include "format/layout.h"
#include "import/importer.h"

struct member {
	size_t job, place;
	struct rs_rank *rank;
};

static int compare_members(const void *left, const void *right)
{
	const struct member *a = left, *b = right;
	int order = RS_COMPARE(a->job, b->job);

	if (!order && a->rank->host != b->rank->host)
		order = strverscmp(a->rank->host ? a->rank->host : "",
				   b->rank->host ? b->rank->host : "");
	if (!order)
		order = RS_COMPARE(a->rank->pid, b->rank->pid);
	return order ? order : RS_COMPARE(a->place, b->place);
}

/* An array to free, in which each job's members stand together. */
static struct member *find_jobs(struct rs_rank *const *ranks, size_t count)
{
	struct member *members = RS_NEW(struct member, count);
	size_t *sets = rs_sets_create(count);
	struct rs_map firsts = { 0 }, jobs = { 0 };

	for (size_t i = 0; i < count; i++)
		for (size_t at = 0; at < RS_MAX(ranks[i]->memberships.count, 1); at++) {
			uint64_t *first =
				rs_map_at(&firsts, ranks[i]->memberships.count
							   ? ranks[i]->memberships.items[at].key
							   : 0);
			*first = *first ? *first : i + 1;
			rs_sets_join(sets, *first - 1, i);
		}
	for (size_t i = 0; i < count; i++)
		members[i] =
			(struct member){ rs_map_number(&jobs, rs_sets_find(sets, i)), i, ranks[i] };
	rs_sort(members, count, sizeof *members, compare_members);
	rs_map_fini(&firsts);
	rs_map_fini(&jobs);
	free(sets);
	return members;
}

static bool have_own_numbers(const struct member *job, size_t count)
{
	struct rs_map taken = { 0 };

	for (size_t i = 0; i < count; i++)
		if (job[i].rank->rank >= 0)
			rs_map_at(&taken, (uint64_t)job[i].rank->rank);
	bool are_distinct = taken.count == count;
	rs_map_fini(&taken);
	return are_distinct;
}

static const struct rs_membership *largest_group(const struct member *job, size_t count)
{
	const struct rs_membership *largest = NULL;

	for (size_t i = 0; i < count; i++)
		RS_EACH(membership, job[i].rank->memberships)
			if (!largest || membership->size > largest->size)
				largest = membership;
	return largest;
}

static bool take_places_in(const struct rs_membership *world, const struct member *job,
			   size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct rs_rank *rank = job[i].rank;
		rank->rank = -1;
		RS_EACH(membership, rank->memberships)
			if (membership->key == world->key)
				rank->rank = membership->index;
		if (rank->rank < 0)
			return false;
	}
	for (size_t i = 0; i < count; i++)
		job[i].rank->world_size = world->size;
	return true;
}

static bool number_job(const struct member *job, size_t count)
{
	const struct rs_membership *world = largest_group(job, count);

	for (size_t i = 0; i < count; i++) {
		job[i].rank->launch_key = job->job + 1;
		job[i].rank->attempt = (int32_t)job->job;
	}
	if (have_own_numbers(job, count) || (world && take_places_in(world, job, count)))
		return true;
	for (size_t i = 0; i < count; i++)
		job[i].rank->rank = (int32_t)i;
	return false;
}

bool rs_number_ranks(struct rs_rank *const *ranks, size_t count)
{
	struct member *members = find_jobs(ranks, count);
	bool are_known = true;

	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && members[end].job == members[first].job)
			end++;
		are_known &= number_job(members + first, end - first);
	}
	free(members);
	return are_known;
}

void rs_warn_of_guessed_ranks(struct rs_model *model, const char *inputs, const char *remedy)
{
	rs_model_warn(
		model, "rank-guessed",
		"the %s do not say which process is which rank, so ranks are numbered by host "
		"and process id%s%s",
		inputs, remedy ? "; " : "", remedy ? remedy : "");
}

/* Whether the word stands before *at, separators aside. If so, moves *at to it. */
static bool follows(const char *text, const char **at, const char *word)
{
	const char *end = *at;
	size_t length = strlen(word);

	while (end > text && strchr("_-=. ", end[-1]))
		end--;
	if ((size_t)(end - text) < length || strncasecmp(end - length, word, length) != 0)
		return false;
	*at = end - length;
	return true;
}

bool rs_number_is_no_rank(const char *path, const char *digits)
{
	static const char *const kinds[] = { "local", "node", "group", "tp",  "pp",
					     "dp",    "ep",   "mp",    "lora" };
	const char *at = digits;

	/* A browser's or a file manager's copy. */
	if (digits > path && digits[-1] == '(')
		return true;
	if (!follows(path, &at, "rank"))
		return false;
	for (size_t i = 0; i < RS_COUNT_OF(kinds); i++) {
		const char *start = at;
		if (follows(path, &start, kinds[i]) &&
		    (start == path || !isalpha((unsigned char)start[-1])))
			return true;
	}
	return false;
}

static int32_t last_labelled(const char *path, const char *from, const char *label)
{
	for (size_t i = strlen(path); i-- > (size_t)(from - path);) {
		const char *digits = path + i, *at = digits;
		if (!isdigit((unsigned char)*digits) || !follows(path, &at, label) ||
		    rs_number_is_no_rank(path, digits))
			continue;
		long number = strtol(digits, NULL, 10);
		if (number < RS_MOST_RANKS)
			return (int32_t)number;
	}
	return -1;
}

int32_t rs_rank_named_in(const char *path)
{
	const char *name = rs_file_name(path), *folder = name > path ? name - 1 : path;
	int32_t rank = last_labelled(path, name, "rank");

	while (folder > path && folder[-1] != '/')
		folder--;
	if (rank < 0)
		rank = last_labelled(path, name, "worker");
	return rank >= 0 || strncasecmp(folder, "rank", 4) != 0
		       ? rank
		       : last_labelled(path, folder, "rank");
}
