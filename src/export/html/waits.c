/*
 * Who waits for whom, in a picture of a few boxes. Ranks stand in rows by their distance from a
 * culprit, and share a box if they wait in the same call or, when the row is full, in like calls.
 */
#include "base/text.h"
#include "export/html/parts.h"

enum {
	DEPTHS = 5,
	BOXES_IN_A_ROW = 3,
	MOST_BOXES = DEPTHS * BOXES_IN_A_ROW,
	UNREACHED = DEPTHS - 1,
};

enum likeness {
	SAME_CALL,
	SAME_KIND,
	ANY
};

struct member {
	int32_t rank;
	const struct rs_evidence *wait; /* its most telling; NULL if it waits for nobody */
	bool is_culprit;
	uint8_t depth, box;
};

struct box {
	rs_rank_list ranks;
	const struct rs_evidence *wait;
	bool has_many_calls, has_many_kinds;
	uint8_t depth;
	bool is_culprit;
};

struct picture {
	struct rs_page *page;
	const struct rs_diagnosis *diagnosis;
	struct rs_map numbers;
	RS_ARRAY(struct member) members;
	struct box boxes[MOST_BOXES];
	size_t box_count;
};

static struct member *member_of(struct picture *picture, int32_t rank)
{
	size_t number = rs_map_number(&picture->numbers, (uint32_t)rank);

	if (number == picture->members.count)
		*RS_PUSH(picture->members) = (struct member){ .rank = rank, .depth = UNREACHED };
	return &picture->members.items[number];
}

static bool is_wait(const struct rs_evidence *evidence)
{
	return evidence->kind == RS_EVIDENCE_WAIT;
}

/* If every member has made the call, as in a mismatch, the culprits among them hold it up. */
static bool holds_up(const struct member *member, const struct rs_evidence *wait)
{
	if (wait->awaited.count || !wait->call.group || !member->is_culprit)
		return false;
	const struct rs_group *group = wait->call.group;
	for (int32_t i = 0; i < group->size; i++)
		if (group->members[i] == member->rank)
			return true;
	return false;
}

static rs_rank_list find_awaited(struct picture *picture, const struct rs_evidence *wait)
{
	rs_rank_list awaited = { 0 };

	RS_EACH(rank, wait->awaited)
		*RS_PUSH(awaited) = *rank;
	RS_EACH(rank, picture->diagnosis->culprits)
		if (holds_up(member_of(picture, *rank), wait))
			*RS_PUSH(awaited) = *rank;
	return awaited;
}

static void gather_members(struct picture *picture)
{
	RS_EACH(rank, picture->diagnosis->culprits)
		*member_of(picture, *rank) = (struct member){ .rank = *rank, .is_culprit = true };
	RS_EACH(wait, picture->diagnosis->evidence) {
		if (!is_wait(wait))
			continue;
		RS_EACH(rank, wait->ranks) {
			struct member *member = member_of(picture, *rank);
			member->wait = member->wait ? member->wait : wait;
		}
		RS_EACH(rank, wait->awaited)
			member_of(picture, *rank);
	}
}

static void reach(struct picture *picture, const struct rs_evidence *wait, int depth)
{
	rs_rank_list awaited = find_awaited(picture, wait);
	bool is_next = false;

	RS_EACH(rank, awaited)
		is_next |= member_of(picture, *rank)->depth == depth - 1;
	RS_CLEAR(awaited);
	RS_EACH(rank, wait->ranks) {
		struct member *member = member_of(picture, *rank);
		if (is_next && depth < member->depth)
			member->depth = (uint8_t)depth;
	}
}

static uint64_t key_of(const struct rs_evidence *wait, enum likeness likeness)
{
	if (!wait || likeness == ANY)
		return !wait;
	if (likeness == SAME_CALL)
		return (uintptr_t)wait;
	const char *description = !wait->call.group ? NULL : wait->call.group->description;
	return rs_hash_mix((uintptr_t)description, wait->call.kind);
}

/* False if the row would need too many boxes. */
static bool assign_boxes(struct picture *picture, int depth, enum likeness likeness)
{
	struct rs_map keys = { 0 };

	RS_EACH(member, picture->members)
		if (member->depth == depth)
			member->box =
				(uint8_t)(picture->box_count +
					  rs_map_number(&keys, key_of(member->wait, likeness)));
	bool fits = keys.count <= BOXES_IN_A_ROW;
	picture->box_count += fits ? keys.count : 0;
	rs_map_fini(&keys);
	return fits;
}

static int compare_ranks(const void *left, const void *right)
{
	return RS_COMPARE(*(const int32_t *)left, *(const int32_t *)right);
}

static void fill_boxes(struct picture *picture)
{
	RS_EACH(member, picture->members) {
		struct box *box = &picture->boxes[member->box];
		if (!box->ranks.count)
			*box = (struct box){ .wait = member->wait,
					     .depth = member->depth,
					     .is_culprit = member->is_culprit };
		box->has_many_calls |= member->wait != box->wait;
		box->has_many_kinds |=
			key_of(member->wait, SAME_KIND) != key_of(box->wait, SAME_KIND);
		*RS_PUSH(box->ranks) = member->rank;
	}
	for (size_t i = 0; i < picture->box_count; i++)
		RS_SORT(picture->boxes[i].ranks, compare_ranks);
}

static void put_call(struct rs_json_writer *json, const struct picture *picture,
		     const struct box *box)
{
	const struct rs_evidence *wait = box->wait;

	rs_json_put_bool(json, "isMany", box->has_many_calls);
	rs_page_put_evidence(picture->page, "message", wait);
	if (box->has_many_kinds)
		return;
	rs_json_put_string(json, "op", rs_kind_name(wait->call.kind));
	rs_json_put_int_if(json, "seq", wait->call.seq && !box->has_many_calls, wait->call.seq);
	if (!wait->call.group)
		return;
	const struct rs_group *group = wait->call.group;
	rs_page_put_text(json, "group", box->has_many_calls ? group->description : group->label,
			 RS_NAME_BYTES);
}

/* A bit for each box that the members of each box wait for. */
static void find_arrows(struct picture *picture, uint32_t *arrows)
{
	RS_EACH(wait, picture->diagnosis->evidence) {
		if (!is_wait(wait))
			continue;
		rs_rank_list awaited = find_awaited(picture, wait);
		uint32_t targets = 0;
		RS_EACH(rank, awaited)
			targets |= 1U << member_of(picture, *rank)->box;
		RS_EACH(rank, wait->ranks)
			arrows[member_of(picture, *rank)->box] |= targets;
		RS_CLEAR(awaited);
	}
}

static void put_boxes(struct rs_json_writer *json, struct picture *picture)
{
	uint32_t arrows[MOST_BOXES] = { 0 };

	find_arrows(picture, arrows);
	for (size_t i = 0; i < picture->box_count; i++) {
		const struct box *box = &picture->boxes[i];
		rs_json_begin_object(json, NULL);
		rs_json_put_string(json, "ranks",
				   rs_human_ranks(box->ranks.items, box->ranks.count).text);
		rs_json_put_uint(json, "count", box->ranks.count);
		rs_json_put_uint(json, "depth", box->depth);
		rs_json_put_bool(json, "isCulprit", box->is_culprit);
		if (box->wait)
			put_call(json, picture, box);
		rs_json_begin_array(json, "awaits");
		for (size_t target = 0; target < picture->box_count; target++)
			if (target != i && arrows[i] >> target & 1)
				rs_json_put_uint(json, NULL, target);
		rs_json_end_array(json);
		rs_json_end_object(json);
	}
}

void rs_page_put_waits(struct rs_page *page)
{
	struct picture picture = { .page = page, .diagnosis = page->diagnosis };

	if (rs_verdict_is_fault(page->diagnosis->verdict))
		gather_members(&picture);
	for (int depth = 1; depth < UNREACHED; depth++)
		RS_EACH(wait, page->diagnosis->evidence)
			if (is_wait(wait))
				reach(&picture, wait, depth);
	for (int depth = 0; depth < DEPTHS; depth++)
		for (int likeness = SAME_CALL; !assign_boxes(&picture, depth, likeness);)
			likeness++;
	fill_boxes(&picture);
	rs_json_begin_array(&page->json, "waits");
	put_boxes(&page->json, &picture);
	rs_json_end_array(&page->json);
	for (size_t i = 0; i < picture.box_count; i++)
		RS_CLEAR(picture.boxes[i].ranks);
	RS_CLEAR(picture.members);
	rs_map_fini(&picture.numbers);
}
