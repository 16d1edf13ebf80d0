#include "model/settings.h"

#include <string.h>

#include "base/text.h"
#include "format/nccl_variables.h"
#include "format/secrets.h"

#define PREFIX "NCCL_"

static bool is_match(const char *name, const char *pattern, size_t length)
{
	if (pattern[length - 1] == '*')
		return strncmp(name, pattern, length - 1) == 0;
	return strlen(name) == length && strncmp(name, pattern, length) == 0;
}

/* Gives the row that has the name, or else leaves the nearest name in `nearest`, if any is near. */
static const struct rs_nccl_variables *look_up(const char *name, struct rs_text *nearest)
{
	size_t name_length = strlen(name), least = name_length < 8 ? 2 : 3, length;

	for (const struct rs_nccl_variables *row = rs_nccl_variables;
	     row < rs_nccl_variables + rs_nccl_variable_rows; row++)
		for (const char *known = row->names; *known;
		     known += length + (known[length] == ' ')) {
			length = strcspn(known, " ");
			if (is_match(name, known, length))
				return row;
			if (length >= name_length + least || name_length >= length + least)
				continue;
			size_t distance = rs_edit_distance(name, known, length);
			if (distance < least && known[length - 1] != '*') {
				least = distance;
				nearest->count = 0;
				rs_text_add(nearest, "%.*s", (int)length, known);
			}
		}
	return NULL;
}

static bool is_usual(const char *name, const char *value)
{
	struct rs_text setting = { 0 };

	rs_text_add(&setting, " %s=%s ", name, value);
	bool is_listed = strstr(rs_nccl_usual_settings, setting.items);
	RS_CLEAR(setting);
	return is_listed;
}

void rs_check_setting(struct rs_model *model, const char *name, const char *value,
		      const char *origin)
{
	static const struct {
		const char *code, *standing;
	} classes[] = {
		[RS_VARIABLE_DEBUGGING] = { "variable-debugging", "is meant for debugging only" },
		[RS_VARIABLE_UNDOCUMENTED] = { "variable-undocumented", "is undocumented" },
		[RS_VARIABLE_OBSOLETE] = { "variable-obsolete", "is no longer read" },
	};
	const char *where = origin ? rs_model_format(model, " in %s", origin) : "";
	struct rs_text nearest = { 0 };

	if (strncmp(name, PREFIX, strlen(PREFIX)) != 0 || is_usual(name + strlen(PREFIX), value))
		return;
	value = rs_setting_is_public(name, value) ? value : RS_HIDDEN_VALUE;
	const struct rs_nccl_variables *row = look_up(name + strlen(PREFIX), &nearest);
	/* Plugins and frameworks have names of their own, so only a near miss is pointed out. */
	if (!row && nearest.count)
		rs_model_warn(
			model, "variable-misspelt",
			"%s=%s%s has no effect: NCCL reads no such variable; did you mean " PREFIX
			"%s?",
			name, value, where, nearest.items);
	else if (row && row->variable_class != RS_VARIABLE_FINE)
		rs_model_warn(model, classes[row->variable_class].code, "%s=%s%s %s: it %s", name,
			      value, where, classes[row->variable_class].standing, row->effect);
	RS_CLEAR(nearest);
}

static long version_number(const char *version)
{
	long number = 0;

	for (int part = 0; part < 3; part++) {
		char *rest;
		number = number * 100 + (long)RS_MIN(strtoul(version, &rest, 10), 99UL);
		version = rest + (*rest == '.');
	}
	return number;
}

int rs_nccl_interface_of(const char *version)
{
	static const long firsts[] = { 22300, 22400, 22600, 22700, 22800, 22900, 23100 };
	long number = version_number(version);
	int interface = 0;

	while ((size_t)interface < RS_COUNT_OF(firsts) && number >= firsts[interface])
		interface++;
	return interface;
}

void rs_check_nccl_version(struct rs_model *model, const char *version)
{
	static const struct {
		long first, last;
		const char *defect;
	} defects[] = {
		{ 1, 22299,
		  "has no profiler interface, so only its calls are interposed: no algorithms or "
		  "network progress; 2.23 and later report them" },
		{ 22300, 22799,
		  "does not tell a plugin its streams, so a program that loads it privately, as "
		  "vLLM "
		  "does, may get no GPU times; 2.28 and later tell them" },
		{ 22602, 22602,
		  "slows jobs down with its own profiling code; use 2.26.3 or later" },
	};
	long number = version_number(version);

	for (size_t i = 0; i < RS_COUNT_OF(defects); i++)
		if (number >= defects[i].first && number <= defects[i].last)
			rs_model_warn(model, "nccl-defect", "NCCL %s %s", version,
				      defects[i].defect);
}

static bool is_meant_to_differ(const char *key)
{
	static const char *const endings[] = { "HOSTID",  "_FILE",           "_DIR",
					       "_CPUSET", "PROFILER_PLUGIN", "RAS_ADDR" };
	size_t length = strlen(key);

	for (size_t i = 0; i < RS_COUNT_OF(endings); i++)
		if (length >= strlen(endings[i]) &&
		    strcmp(key + length - strlen(endings[i]), endings[i]) == 0)
			return true;
	return false;
}

struct facts {
	const struct rs_fact *items;
	size_t count;
};

static struct facts facts_of(const struct rs_rank *rank, bool are_versions)
{
	return are_versions ? (struct facts){ rank->versions.items, rank->versions.count }
			    : (struct facts){ rank->settings.items, rank->settings.count };
}

struct camp {
	const char *value;
	RS_ARRAY(int32_t) ranks;
};

static void compare_ranks(struct rs_model *model, const struct rs_attempt *attempt, const char *key,
			  bool are_versions)
{
	enum {
		MOST_CAMPS = 4
	};
	struct camp camps[MOST_CAMPS] = { 0 };
	struct rs_text text = { 0 };
	size_t count = 0;

	RS_EACH(rank, *attempt) {
		const char *value = NULL;
		size_t at = 0;
		RS_EACH(fact, facts_of(rank, are_versions))
			value = fact->key == key ? fact->value : value;
		/* A rank that never loaded a library does not say its version. */
		if (!value && (are_versions || !rank->ops.count || rank->settings_are_partial))
			continue;
		while (at < count && camps[at].value != value)
			at++;
		if (at == count && count < MOST_CAMPS)
			camps[count++].value = value;
		if (at < count)
			*RS_PUSH(camps[at].ranks) = rank->rank;
	}
	for (struct camp *camp = camps; camp < camps + count; camp++) {
		rs_text_add(&text, "%s%s on %s", camp == camps ? "" : ", ",
			    camp->value ? camp->value : "unset",
			    rs_human_ranks(camp->ranks.items, camp->ranks.count).text);
		RS_CLEAR(camp->ranks);
	}
	if (count > 1)
		rs_model_warn(model, are_versions ? "versions-differ" : "settings-differ",
			      "%s%s differs between ranks: %s",
			      are_versions ? "the version of " : "", key, text.items);
	RS_CLEAR(text);
}

static void check_attempt(struct rs_model *model, const struct rs_attempt *attempt,
			  bool are_versions)
{
	enum {
		MOST_KEYS = 512
	};
	struct rs_map seen = { 0 };

	RS_EACH(rank, *attempt)
		RS_EACH(fact, facts_of(rank, are_versions)) {
			if (!fact->key || !fact->value || seen.count > MOST_KEYS ||
			    (*rs_map_at(&seen, (uintptr_t)fact->key))++)
				continue;
			if (!are_versions)
				rs_check_setting(model, fact->key, fact->value, NULL);
			if (!is_meant_to_differ(fact->key))
				compare_ranks(model, attempt, fact->key, are_versions);
		}
	rs_map_fini(&seen);
}

static bool uses_only_gloo(const struct rs_model *model)
{
	RS_EACH(group, model->groups)
		if (!group->backend || strcmp(group->backend, "gloo") != 0)
			return false;
	return model->groups.count;
}

void rs_check_recorded_settings(struct rs_model *model)
{
	struct rs_attempt attempt = rs_model_last_attempt(model);

	if (!uses_only_gloo(model))
		check_attempt(model, &attempt, false);
	check_attempt(model, &attempt, true);
}
