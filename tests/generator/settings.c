#include "settings.h"

#include <stddef.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"

#define AT(field) offsetof(struct settings, field)

/* A flag takes one of its words, the first by default, or else a number. */
static const struct flag {
	const char *name;
	size_t offset;
	const char *help, *words;
	int64_t usual, least;
} flags[] = {
	{ "seed", AT(seed), "of all that is random", NULL, 1 },
	{ "tensor", AT(tensor), "ranks in a tensor-parallel group", NULL, 1, 1 },
	{ "pipeline", AT(pipeline), "stages of the 1F1B pipeline", NULL, 1, 1 },
	{ "data", AT(data), "data-parallel replicas", NULL, 2, 1 },
	{ "per-host", AT(per_host), "ranks on a host", NULL, 8, 1 },
	{ "steps", AT(steps), "training steps", NULL, 8, 4 },
	{ "layers", AT(layers), "layers in a stage", NULL, 2, 1 },
	{ "microbatches", AT(microbatches), "in a step", NULL, 4, 1 },
	{ "buckets", AT(buckets), "gradient buckets", NULL, 2, 1 },
	{ "sync-every", AT(sync_every), "steps that the host runs ahead of the GPU", NULL, 1, 1 },
	{ "style", AT(style), "library and probes", "nccl gloo plugin" },
	{ "streams", AT(streams), "where collectives run", "shared per-group unknown" },
	{ "overlap", AT(overlap), "buckets overlap the backward pass", "off on" },
	{ "all-to-all", AT(all_to_all), "uneven all-to-alls between replicas", "off on" },
	{ "chained", AT(chained), "no step has a collective of all ranks", "off on" },
	{ "net", AT(net), "record network steps", "off on" },
	{ "fault", AT(fault), "what goes wrong",
	  "none interrupted absent died-inside died-between op-mismatch size-mismatch "
	  "size-mismatch-late deadlock link gpu joining first-call" },
	{ "flush", AT(flush), "a link breaks in its receiver's flush to the GPU", "off on" },
	{ "culprits", AT(culprits), "ranks that are absent", NULL, 1, 1 },
	{ "aftermath", AT(aftermath), "how the job ends", "killed timeout launcher errors" },
	{ "witness", AT(witness), "what is known of a killed process", "status time none" },
	{ "hang-ms", AT(hang_ms), "how long a hang lasts", NULL, 5000 },
	{ "wrap", AT(wrap), "the oldest logs are gone", "off on" },
	{ "restarted", AT(restarted), "an earlier attempt died", "off on" },
	{ "attempt", AT(attempt), "its number, where it is recorded beside earlier ones" },
	{ "unrecorded", AT(unrecorded), "a rank with no recording", "none bystander culprit" },
	{ "offset-ms", AT(offset_ms), "most that two hosts' clocks differ" },
	{ "drift-ppm", AT(drift_ppm), "most that two hosts' clocks drift apart" },
	{ "clock-step-ms", AT(clock_step_ms), "the last host's clock jumps", NULL, 0, -60000 },
	{ "straggler", AT(straggler), "what is slow", "none loader gc host gpu link" },
	{ "pattern", AT(pattern), "when and where",
	  "constant intermittent moving pair node stage all later sometimes uneven" },
	{ "delay-us", AT(delay_us), "of a late host, in a step", NULL, 20000 },
	{ "slowdown-pct", AT(slowdown_pct), "extra time of a slow GPU or link", NULL, 50 },
};

_Noreturn void give_up(const char *subject, const char *cause)
{
	fprintf(stderr, "ringside-generate: %s: %s\n", subject, cause);
	exit(2);
}

_Noreturn static void show_usage(void)
{
	fputs("usage: ringside-generate FOLDER [--FLAG VALUE]...\n"
	      "Simulates a job, records it in FOLDER and prints what was planted as JSON.\n",
	      stderr);
	for (const struct flag *flag = flags; flag < flags + RS_COUNT_OF(flags); flag++)
		if (flag->words)
			fprintf(stderr, "  --%-14s %s: %s\n", flag->name, flag->help, flag->words);
		else
			fprintf(stderr, "  --%-14s %s (%lld)\n", flag->name, flag->help,
				(long long)flag->usual);
	exit(2);
}

static int64_t parse_value(const struct flag *flag, const char *text)
{
	char *end;
	int64_t place = 0;

	if (!flag->words) {
		int64_t number = strtoll(text, &end, 10);
		if (*end || end == text || number < flag->least || number > INT32_MAX)
			give_up(flag->name, "needs a number in its range");
		return number;
	}
	for (const char *word = flag->words; *word; place++) {
		size_t length = strcspn(word, " ");
		if (length == strlen(text) && strncmp(word, text, length) == 0)
			return place;
		word += length + (word[length] == ' ');
	}
	give_up(text, "no such choice; run with no arguments to list them");
}

static int64_t *field_of(struct settings *settings, const struct flag *flag)
{
	return (int64_t *)((char *)settings + flag->offset);
}

static void check(const struct settings *settings)
{
	double ranks =
		(double)settings->tensor * (double)settings->pipeline * (double)settings->data;
	int64_t fault = settings->fault;

	if (ranks < 2 || ranks > 1 << 18)
		give_up("tensor x pipeline x data", "must be from 2 to 262144");
	if ((double)settings->culprits >= ranks)
		give_up("culprits", "must leave a rank that waits");
	if (settings->style == STYLE_GLOO &&
	    (fault == FAULT_LINK || fault == FAULT_GPU || fault == FAULT_FIRST_CALL ||
	     settings->overlap || settings->net || settings->sync_every > 1))
		give_up("gloo", "has no GPU, proxy or lazy communicator; use nccl");
	if (settings->style == STYLE_PLUGIN && fault >= FAULT_JOINING)
		give_up("plugin", "records nothing before a communicator exists; use nccl");
	if ((fault == FAULT_LINK || settings->straggler == STRAGGLER_LINK) &&
	    (double)settings->per_host >= ranks)
		give_up("link", "needs two hosts; lower --per-host");
	if (settings->aftermath >= AFTERMATH_LAUNCHER && fault != FAULT_DIED_INSIDE &&
	    fault != FAULT_DIED_BETWEEN)
		give_up("aftermath", "this one follows only a death");
}

struct settings settings_parse(int count, char **arguments)
{
	const struct flag *end = flags + RS_COUNT_OF(flags), *flag;

	if (count % 2 || arguments[1][0] == '-')
		show_usage();
	struct settings settings = { .folder = arguments[1] };
	for (flag = flags; flag < end; flag++)
		*field_of(&settings, flag) = flag->usual;
	for (int i = 2; i < count; i += 2) {
		if (strncmp(arguments[i], "--", 2) != 0)
			show_usage();
		for (flag = flags; strcmp(flag->name, arguments[i] + 2) != 0;)
			if (++flag == end)
				show_usage();
		*field_of(&settings, flag) = parse_value(flag, arguments[i + 1]);
	}
	check(&settings);
	return settings;
}
