#include "probes/nccl/next_plugin.h"

#include <dlfcn.h>
#include <stdio.h>

#include "probes/nccl/names.h"
#include "recorder/settings.h"
#include "recorder/warn.h"
#include "store/files.h"

/* Our variable hides what NCCL's configuration files say. */
static bool named_in_file(const char *path, struct rs_path *name)
{
	static const char key[] = "NCCL_PROFILER_PLUGIN=";
	FILE *file = fopen(path, "re");
	char line[sizeof name->text];

	if (!file)
		return false;
	while (!name->text[0] && fgets(line, sizeof line, file))
		if (strncmp(line, key, strlen(key)) == 0)
			*name = rs_path_of("%.*s", (int)strcspn(line + strlen(key), "\r\n"),
					   line + strlen(key));
	fclose(file);
	return name->text[0];
}

static struct rs_path configured_name(void)
{
	const char *given = rs_setting("RINGSIDE_NEXT_PLUGIN"),
		   *file = rs_setting("NCCL_CONF_FILE");
	struct rs_path name = rs_path_of("%s", given ? given : "");

	if (given ||
	    (file ? named_in_file(file, &name)
		  : rs_setting("HOME") &&
			     named_in_file(rs_path_of("%s/.nccl.conf", rs_setting("HOME")).text,
					   &name)))
		return name;
	named_in_file("/etc/nccl.conf", &name);
	return name;
}

static void *open_library(const char *name)
{
	if (!*name)
		return dlopen("libnccl-profiler.so", RTLD_NOW | RTLD_LOCAL);
	if (strncasecmp(name, "STATIC_PLUGIN", strlen(name)) == 0)
		return dlopen(NULL, RTLD_NOW);
	void *library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
	return library ? library
		       : dlopen(rs_path_of("libnccl-profiler-%s.so", name).text,
				RTLD_NOW | RTLD_LOCAL);
}

const struct rs_nccl_plugin *rs_next_plugin_find(int newest, int *version)
{
	struct rs_path name = configured_name();

	if (strcasecmp(name.text, "none") == 0)
		return NULL;
	void *library = open_library(name.text);
	for (*version = newest; library && *version; --*version) {
		const struct rs_nccl_plugin *plugin =
			dlsym(library, rs_path_of("ncclProfiler_v%d", *version).text);
		if (plugin)
			return plugin->name && strcmp(plugin->name, "ringside") == 0 ? NULL
										     : plugin;
	}
	if (name.text[0])
		rs_warn(RS_TROUBLE_NEXT_PLUGIN,
			"the profiler plugin %s gets no events: %s; correct NCCL_PROFILER_PLUGIN "
			"or unset it",
			name.text,
			library ? "it has no interface that this NCCL knows"
				: "it cannot be loaded");
	return NULL;
}

int rs_next_plugin_events(int mask, int version)
{
	static const struct {
		int given, implied;
	} rules[] = {
		{ RS_NCCL_KERNEL_PHASE, RS_NCCL_KERNEL_CH },
		{ RS_NCCL_NET_PLUGIN, RS_NCCL_PROXY_STEP },
		{ RS_NCCL_PROXY_STEP, RS_NCCL_PROXY_OP },
		{ RS_NCCL_PROXY_OP | RS_NCCL_KERNEL_CH, RS_NCCL_COLL | RS_NCCL_P2P },
		{ RS_NCCL_CE_SYNC | RS_NCCL_CE_BATCH, RS_NCCL_CE_COLL },
		{ RS_NCCL_COLL | RS_NCCL_P2P, RS_NCCL_GROUP },
		{ RS_NCCL_COLL | RS_NCCL_CE_COLL, RS_NCCL_COLL_API },
		{ RS_NCCL_P2P, RS_NCCL_P2P_API },
		{ RS_NCCL_GROUP | RS_NCCL_COLL_API | RS_NCCL_P2P_API | RS_NCCL_KERNEL_LAUNCH,
		  RS_NCCL_GROUP_API },
	};
	static const int known[RS_NCCL_NEWEST + 1] = { 0,    0x3f,  0x3f,   0xff,
						       0xff, 0xfff, 0x7fff, 0xffff };

	mask &= known[version];
	for (size_t i = 0; i < sizeof rules / sizeof *rules; i++)
		if (mask & rules[i].given)
			mask |= rules[i].implied;
	return mask & known[version];
}

void rs_nccl_put(void *event, int version, enum rs_nccl_field field, uint64_t value)
{
	if (rs_nccl_offset(version, field))
		memcpy((char *)event + rs_nccl_offset(version, field), &value,
		       rs_nccl_width(version, field));
}

static enum rs_word_class class_of(enum rs_nccl_field field)
{
	if (field == RS_COLL_FUNC || field == RS_P2P_FUNC)
		return RS_WORD_FUNC;
	if (field == RS_COLL_DTYPE || field == RS_P2P_DTYPE)
		return RS_WORD_DTYPE;
	return field == RS_COLL_ALGORITHM ? RS_WORD_ALGORITHM : RS_WORD_PROTOCOL;
}

void rs_next_plugin_translate(const void *event, int version, void *out, int out_version)
{
	static const uint8_t event_bytes[RS_NCCL_NEWEST + 1] = { 0,   120, 128, 120,
								 104, 112, 112, 136 };
	uint64_t type = rs_nccl_type(event, version);

	/* Only collectives' and messages' fields have moved; other events have only grown. */
	if (version == out_version || out_version >= 5 ||
	    (type != RS_NCCL_COLL && type != RS_NCCL_P2P)) {
		memcpy(out, event, event_bytes[version]);
		return;
	}
	memcpy(out, event, 24);
	for (enum rs_nccl_field field = type == RS_NCCL_COLL ? RS_COLL_COMM : RS_P2P_COMM;
	     field <= (type == RS_NCCL_COLL ? RS_COLL_GROUP : RS_P2P_GROUP); field++) {
		uint64_t value = rs_nccl_get(event, version, field);
		if (out_version == 1 && rs_nccl_fields[field].is_word)
			value = rs_number_of_word(class_of(field), rs_word_text(value));
		rs_nccl_put(out, out_version, field, value);
	}
}
