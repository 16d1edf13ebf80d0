#include "import/numbering.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/sets.h"
#include "format/layout.h"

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

int32_t rs_rank_named_in(const char *text, size_t length)
{
	int32_t named = -1;

	for (size_t at = 0; at + 4 < length; at++) {
		if (strncasecmp(text + at, "rank", 4) != 0)
			continue;
		size_t first = at + 4 + (text[at + 4] == '_' || text[at + 4] == '-'), end = first;
		int64_t number = 0;
		while (end < length && isdigit((unsigned char)text[end]) && number < RS_MOST_RANKS)
			number = number * 10 + text[end++] - '0';
		if (end > first && number < RS_MOST_RANKS)
			named = (int32_t)number;
	}
	return named;
}
