#include "tape.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

static const char *const verbs[] = { "init", "start", "state", "stop", "finalize", NULL };
/* By bit of the mask. */
static const char *const types[] = { "Group",     "Coll",      "P2p",      "ProxyOp",
				     "ProxyStep", "ProxyCtrl", "KernelCh", "NetPlugin",
				     "GroupApi",  "CollApi",   "P2pApi",   "KernelLaunch",
				     NULL };

static int find_name(const char *const *names, const char *name)
{
	for (int i = 0; name && names[i]; i++)
		if (!strcmp(names[i], name))
			return i;
	return -1;
}

/* NCCL's names are literals, so equal text must have one address. */
static const char *intern(const char *text, size_t length)
{
	static char *kept[1024];
	size_t i = 0;

	while (kept[i] && (strlen(kept[i]) != length || memcmp(kept[i], text, length) != 0))
		i++;
	if (!kept[i] &&
	    (i + 1 == sizeof(kept) / sizeof(*kept) || !(kept[i] = strndup(text, length))))
		fake_fail("the tapes hold too many different names");
	return kept[i];
}

static const char *value_of(const char *text, const char *key)
{
	size_t length = strlen(key);

	for (const char *at = strchr(text, ' '); at; at = strchr(at + 1, ' '))
		if (!strncmp(at + 1, key, length) && at[1 + length] == '=')
			return at + length + 2;
	return NULL;
}

static uint64_t number(const char *text, const char *key)
{
	const char *value = value_of(text, key);

	return value ? strtoull(value, NULL, 0) : 0;
}

static const char *word(const char *text, const char *key)
{
	const char *value = value_of(text, key);

	return value && *value != '-' ? intern(value, strcspn(value, " \n")) : NULL;
}

static struct fake_event parse_event(const char *text)
{
	int bit = find_name(types, word(text, "type"));

	return (struct fake_event){
		.type = bit < 0 ? 0 : 1 << bit,
		.func = word(text, "func"),
		.dtype = word(text, "dtype"),
		.algo = word(text, "algo"),
		.proto = word(text, "proto"),
		.seq = number(text, "seq"),
		.count = number(text, "count"),
		.gpu_ns = number(text, "gpu_ns"),
		.stream = number(text, "stream"),
		.peer = (int)number(text, value_of(text, "root") ? "root" : "peer"),
		.channels = (int)number(text, "channels"),
		.channel = (int)number(text, "channel"),
		.steps = (int)number(text, "steps"),
		.step = (int)number(text, "step"),
		.chunk = (int)number(text, "chunk"),
		.depth = (int)number(text, "depth"),
		.sends = number(text, "send"),
		.captured = number(text, "captured"),
	};
}

/* Leaves the recorded thread id in line->thread. */
static bool parse_line(char *text, struct tape_line *line)
{
	*line = (struct tape_line){ .at_ns = strtoll(text, &text, 10) };
	line->thread = (int)strtol(text, &text, 10);
	text += strspn(text, " ");
	int verb = find_name(verbs, intern(text, strcspn(text, " \n")));
	if (verb < 0)
		return false;

	line->verb = verb;
	line->id = number(text, "id");
	line->context = number(text, "ctx");
	line->parent = number(text, "parent");
	line->group = number(text, "group");
	line->state = (int)number(text, "state");
	line->argument = number(text, "arg");
	if (verb == TAPE_START)
		line->event = parse_event(text);
	if (verb == TAPE_INIT)
		line->comm =
			(struct fake_comm){ number(text, "comm"), word(text, "name"),
					    (int)number(text, "nodes"), (int)number(text, "ranks"),
					    (int)number(text, "rank") };
	return true;
}

static void number_threads(struct tape *tape, const char *path)
{
	int ids[TAPE_MAX_THREADS] = { 0 };

	for (struct tape_line *line = tape->lines; line < tape->lines + tape->count; line++) {
		int i = 0;

		while (i < tape->threads && ids[i] != line->thread)
			i++;
		if (i == TAPE_MAX_THREADS)
			fake_fail("%s: more than %d threads", path, TAPE_MAX_THREADS);
		if (i == tape->threads)
			ids[tape->threads++] = line->thread;
		line->thread = i;
	}
}

static void check_handles(const struct tape *tape, const char *path)
{
	for (const struct tape_line *line = tape->lines; line < tape->lines + tape->count; line++)
		if (line->id > tape->count || line->context > tape->count ||
		    line->parent > tape->count || line->group > tape->count)
			fake_fail("%s:%td: a handle that the tape never made", path,
				  line - tape->lines + 2);
}

void tape_read(const char *path, struct tape *tape)
{
	gzFile file = gzopen(path, "rb");
	char text[1024];
	size_t capacity = 0;

	if (!file)
		fake_fail("%s: %s", path, strerror(errno));
	if (!gzgets(file, text, sizeof(text)))
		text[0] = '\0';
	*tape = (struct tape){ word(text, "host"), word(text, "rank"), word(text, "world") };
	while (gzgets(file, text, sizeof(text))) {
		if (tape->count == capacity) {
			capacity = 2 * capacity + 1024;
			struct tape_line *grown =
				reallocarray(tape->lines, capacity, sizeof(*grown));
			if (!grown)
				fake_fail("%s: out of memory", path);
			tape->lines = grown;
		}
		if (!parse_line(text, &tape->lines[tape->count]))
			fake_fail("%s:%zu: not a line of a tape", path, tape->count + 2);
		tape->finalizes |= tape->lines[tape->count++].verb == TAPE_FINALIZE;
	}
	if (gzclose(file) != Z_OK || !tape->count || !tape->host || !tape->rank ||
	    !tape->world_size)
		fake_fail("%s: not a whole tape", path);
	number_threads(tape, path);
	check_handles(tape, path);
}
