/* NCCL's variables, from the environment and from the files that NCCL reads. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/doctor/checks.h"
#include "model/settings.h"
#include "store/files.h"

/* The first to set a name wins, as in NCCL. */
static void check_assignment(struct rs_checkup *checkup, struct rs_map *seen, const char *line,
			     const char *origin)
{
	const char *equals = strchr(line, '=');

	if (!equals || strncmp(line, "NCCL_", 5) != 0)
		return;
	const char *name = rs_model_format(checkup->notes, "%.*s", (int)(equals - line), line);
	if (!(*rs_map_at(seen, (uintptr_t)name))++)
		rs_check_setting(checkup->notes, name,
				 rs_model_format(checkup->notes, "%.*s",
						 (int)strcspn(equals + 1, "\r\n"), equals + 1),
				 origin);
}

static void check_file(struct rs_checkup *checkup, struct rs_map *seen, const char *path)
{
	FILE *file = fopen(path, "re");
	char line[4096];

	if (!file)
		return;
	while (fgets(line, sizeof line, file))
		check_assignment(checkup, seen, line, path);
	fclose(file);
}

void rs_check_variables(struct rs_checkup *checkup)
{
	const char *chosen = getenv("NCCL_CONF_FILE"), *home = getenv("HOME"),
		   *plugin = getenv("NCCL_PROFILER_PLUGIN");
	struct rs_map seen = { 0 };

	for (char **entry = environ; *entry; entry++)
		check_assignment(checkup, &seen, *entry, NULL);
	if (chosen && *chosen)
		check_file(checkup, &seen, chosen);
	else if (home)
		check_file(checkup, &seen, rs_path_of("%s/.nccl.conf", home).text);
	check_file(checkup, &seen, "/etc/nccl.conf");
	if (plugin && *plugin && !strstr(plugin, "ringside") && strcasecmp(plugin, "none") != 0)
		rs_checkup_add(
			checkup, "plugin", NULL,
			"NCCL_PROFILER_PLUGIN=%s keeps getting its events under `ringside run`",
			plugin);
	rs_map_fini(&seen);
}
