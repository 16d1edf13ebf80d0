#include "model/label.h"

#include <stdio.h>
#include <string.h>

#include "format/python_files.h"

enum {
	MOST_RUNS = 4
};

static bool knows_members(const struct rs_group *group)
{
	for (int32_t index = 0; index < group->size; index++)
		if (group->members[index] < 0)
			return false;
	return group->size > 0;
}

struct rs_phrase rs_group_make_label(const struct rs_group *group)
{
	bool is_described = group->description && *group->description;
	struct rs_text text = { 0 };
	struct rs_phrase label;

	rs_text_add(&text, "%.64s", is_described ? group->description : group->name);
	if (knows_members(group)) {
		rs_text_add(&text, " [");
		rs_text_add_ranges(&text, group->members, (size_t)group->size, MOST_RUNS);
		rs_text_add(&text, "]");
	}
	snprintf(label.text, sizeof label.text, "%s", text.items);
	RS_CLEAR(text);
	return label;
}

void rs_label_merge(const char **label, const char *value)
{
	if (value && *label != value)
		*label = *label ? "mixed" : value;
}

const char *rs_site_label(const char *site)
{
	const char *slash = site ? strrchr(site, '/') : NULL;

	return slash && slash[1] ? slash + 1 : site;
}

const char *rs_site_via(const char *site)
{
	const char *colon = site ? strrchr(site, ':') : NULL;
	const char *via = colon ? strstr(colon, RS_SITE_VIA) : NULL;

	return via ? via + strlen(RS_SITE_VIA) : NULL;
}

struct rs_path rs_site_line(const char *site)
{
	const char *via = rs_site_via(site);

	return rs_path_of("%.*s", via ? (int)(via - strlen(RS_SITE_VIA) - site) : -1,
			  site ? site : "");
}
