#include "supervisor/oom_kills.h"

#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "store/kernel_files.h"

enum {
	PERIOD_MS = 1000,
	SLOWEST_DEATH_MS = 20000, /* a process must first give back all of its memory */
};

struct rs_oom_kills {
	pid_t pid;
	struct rs_path file;
	int64_t count, read_ms, rose_ms;
};

static void read_count(struct rs_oom_kills *kills)
{
	struct rs_kernel_text text = rs_kernel_text_of(kills->file.text);
	int64_t count = rs_kernel_field(&text, "oom_kill ");

	kills->read_ms = rs_now_ms();
	if (kills->count >= 0 && count > kills->count)
		kills->rose_ms = kills->read_ms;
	kills->count = count;
}

/* A scheduler may move a process to its cgroup only after it has started. */
static void follow(struct rs_oom_kills *kills)
{
	struct rs_path file = rs_oom_counter_of(kills->pid);

	if (*file.text && strcmp(file.text, kills->file.text) != 0) {
		kills->file = file;
		kills->count = -1;
	}
	read_count(kills);
}

struct rs_oom_kills *rs_oom_kills_watch(pid_t pid)
{
	struct rs_oom_kills *kills = RS_NEW(struct rs_oom_kills, 1);

	*kills = (struct rs_oom_kills){ pid };
	follow(kills);
	return kills;
}

void rs_oom_kills_update(struct rs_oom_kills *kills)
{
	if (rs_now_ms() - kills->read_ms >= PERIOD_MS)
		follow(kills);
}

bool rs_oom_kills_just_rose(struct rs_oom_kills *kills)
{
	read_count(kills);
	return kills->rose_ms && kills->read_ms - kills->rose_ms < SLOWEST_DEATH_MS;
}
