/* A rank's facts, names and groups. */
#include "format/catalog.h"

#include "recording.h"
#include "store/files.h"

static void add_fact(struct rs_buffer *out, const char *key, const char *text)
{
	rs_catalog_encode(out, &(struct rs_catalog_record){
				       .type = RS_CATALOG_FACT, .key = key, .text = text });
}

static void add_number(struct rs_buffer *out, const char *key, int64_t number)
{
	add_fact(out, key, rs_path_of("%lld", (long long)number).text);
}

static void add_name(struct rs_buffer *out, uint32_t id, const char *text)
{
	rs_catalog_encode(out, &(struct rs_catalog_record){
				       .type = RS_CATALOG_NAME, .id = id, .text = text });
}

int32_t catalog_pid(const struct job *job, int32_t rank)
{
	return (int32_t)(4000 + job->attempt * 1000 + rank % job->settings.per_host);
}

static void add_facts(const struct job *job, int32_t rank, struct rs_buffer *out)
{
	int32_t host = job_host(job, rank);

	add_number(out, "clock.ticks", clock_monotonic_ns(job, host, 0));
	add_number(out, "clock.monotonic_ns", clock_monotonic_ns(job, host, 0));
	add_number(out, "clock.epoch_ns", clock_epoch_ns(job, host));
	add_number(out, "clock.ticks_per_second", 1000 * MS);
	add_fact(out, "host", rs_path_of("node%d", host).text);
	add_number(out, "pid", catalog_pid(job, rank));
	add_fact(out, "version.ringside", RS_VERSION);
	add_number(out, "boot", job_draw(job, 'b', host, NEVER));
	add_number(out, "rank", rank);
	add_number(out, "world_size", job->size);
	add_number(out, "launch", job_draw(job, 'l', job->attempt, NEVER));
	if (job->attempt)
		add_number(out, "restarts", job->attempt);
}

static void add_group(const struct job *job, int32_t rank, enum role role, struct rs_buffer *out)
{
	static const char *const descriptions[] = { "default_pg", "tp", "pp", "dp", "ep" };
	struct group group = job_group(job, rank, role);
	int32_t number = group.first * ROLE_COUNT + (int32_t)role;
	struct rs_path name = rs_path_of("%d", number);
	struct rs_path members =
		rs_path_of("%d-%d:%d", group.first, group.first + (group.size - 1) * group.stride,
			   group.stride);
	bool is_gloo = job->settings.style == STYLE_GLOO;
	struct rs_group_record record = {
		.size = group.size,
		.index = group.index,
		.device = is_gloo ? -1 : (int32_t)(rank % job->settings.per_host),
		.backend = is_gloo ? "gloo" : "nccl",
	};

	if (group.size == 1 || (role == ROLE_EXPERT && !job->settings.all_to_all))
		return;
	if (job->settings.style == STYLE_PLUGIN) {
		record.key = (uint64_t)job_draw(job, 'G', number * 2 + job->attempt, NEVER);
	} else {
		record.name = name.text;
		record.description = descriptions[role];
		record.members = members.text;
	}
	rs_catalog_encode(out, &(struct rs_catalog_record){
				       .type = RS_CATALOG_GROUP, .id = role + 1, .group = record });
}

void catalog_describe(const struct job *job, const struct rank *rank, struct rs_buffer *out)
{
	static const char *const names[] = { "RING", "SIMPLE", "init_process_group", "DataLoader",
					     "gc" };

	add_facts(job, rank->number, out);
	for (uint32_t site = 1; site < NAME_RING; site++)
		add_name(out, site, rs_path_of("train.py:%u", 11 * site).text);
	for (uint32_t i = 0; i < RS_COUNT_OF(names); i++)
		add_name(out, NAME_RING + i, names[i]);
	for (enum role role = 0; job->settings.fault != FAULT_JOINING && role < ROLE_COUNT; role++)
		add_group(job, rank->number, role, out);
}
