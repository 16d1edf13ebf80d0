/*
 * NVTX ranges, taken from NVTX itself rather than through CUPTI, so that one which is still open
 * outlives a kill.
 */
#include <string.h>
#include <wchar.h>

#include "probes/cupti/probe.h"
#include "probes/cupti/window.h"
#include "recorder/entries.h"
#include "recorder/names.h"
#include "recorder/settings.h"
#include "recorder/thread.h"

enum {
	CALLBACK_TABLE = 1,
	PLAIN_MODULE = 1,
	DOMAIN_MODULE = 5,
	MOST_OPEN = 128,
	LONGEST_WIDE_NAME = 256,
};

enum message_type {
	NARROW = 1,
	WIDE,
	REGISTERED
};

struct attributes {
	uint16_t version, size;
	uint8_t unread[28];
	int32_t message_type;
	const void *message;
};

typedef void (*entry)(void);

struct callback_table {
	size_t size;
	int (*entries_of)(int module, entry ***entries, unsigned *count);
};

/* Our handle for a domain or a registered string is its name's number, plus one. */
typedef uintptr_t handle;

/* Jobs put counters in these names, which must not crowd out the kernels' and the sites'. */
static struct rs_name_quota range_names = { .most = 20000, .most_bytes = 1 << 20 };

/* Pushes and pops pair up within a thread and a domain. */
static _Thread_local struct {
	unsigned depth, too_deep;
	struct pushed {
		rs_ref span;
		uint32_t domain;
	} ranges[MOST_OPEN];
} stack;

static uint16_t wide_name(const wchar_t *text)
{
	char narrow[LONGEST_WIDE_NAME] = "";

	for (size_t i = 0; text && text[i] && i + 1 < sizeof narrow; i++)
		narrow[i] = (char)(text[i] > 0 && text[i] < 128 ? text[i] : '?');
	return rs_name_within(&range_names, narrow);
}

static uint16_t name_of(enum message_type type, const void *message)
{
	if (type == REGISTERED)
		return message ? (uint16_t)((handle)message - 1) : 0;
	if (type == WIDE)
		return wide_name(message);
	return type == NARROW ? rs_name_within(&range_names, message) : 0;
}

static uint64_t start(enum message_type type, const void *message)
{
	if (!rs_gpu_window_is_open() || !rs_recorder_start())
		return 0;
	struct rs_span_shape shape = { .track = rs_thread_id(),
				       .name = name_of(type, message),
				       .kind = RS_SPAN_NVTX };
	return rs_span_add(&(struct rs_span_slot){ .start = rs_ticks(), .shape = shape });
}

static void end(uint64_t range)
{
	if (range)
		rs_span_end((rs_ref)range, rs_ticks());
}

static int depth_in(handle domain)
{
	int depth = 0;

	for (unsigned i = 0; i < stack.depth; i++)
		depth += stack.ranges[i].domain == domain;
	return depth;
}

/* Both return the range's depth from 0, as NVTX promises its callers. */
static int push(handle domain, enum message_type type, const void *message)
{
	int depth = depth_in(domain);

	if (stack.depth == MOST_OPEN) {
		rs_count_loss(RS_LOST_SPANS, rs_gpu_window_is_open());
		return depth + (int)stack.too_deep++;
	}
	stack.ranges[stack.depth++] =
		(struct pushed){ (rs_ref)start(type, message), (uint32_t)domain };
	return depth;
}

static int pop_in(handle domain)
{
	unsigned above = stack.depth;

	if (stack.too_deep)
		return depth_in(domain) + (int)--stack.too_deep;
	while (above && stack.ranges[above - 1].domain != domain)
		above--;
	if (!above)
		return -1;
	end(stack.ranges[above - 1].span);
	memmove(&stack.ranges[above - 1], &stack.ranges[above],
		(stack.depth-- - above) * sizeof *stack.ranges);
	return depth_in(domain);
}

static uint64_t start_in(handle domain, const struct attributes *given)
{
	(void)domain;
	return given ? start(given->message_type, given->message) : 0;
}

static int push_in(handle domain, const struct attributes *given)
{
	return given ? push(domain, given->message_type, given->message) : push(domain, 0, NULL);
}

// clang-format off
static uint64_t start_described(const struct attributes *given) { return start_in(0, given); }
static uint64_t start_narrow(const char *text) { return start(NARROW, text); }
static uint64_t start_wide(const wchar_t *text) { return start(WIDE, text); }
static void end_in(handle domain, uint64_t range) { (void)domain, end(range); }
static int push_described(const struct attributes *given) { return push_in(0, given); }
static int push_narrow(const char *text) { return push(0, NARROW, text); }
static int push_wide(const wchar_t *text) { return push(0, WIDE, text); }
static int pop(void) { return pop_in(0); }
static handle handle_narrow(const char *text) { return 1U + name_of(NARROW, text); }
static handle handle_wide(const wchar_t *text) { return 1U + name_of(WIDE, text); }
static handle register_narrow(handle domain, const char *text) { return (void)domain, handle_narrow(text); }
static handle register_wide(handle domain, const wchar_t *text) { return (void)domain, handle_wide(text); }
// clang-format on

static void install(const struct callback_table *table, int module, const entry *ours, size_t count)
{
	entry **theirs = NULL;
	unsigned their_count = 0;

	if (!table->entries_of(module, &theirs, &their_count) || !theirs)
		return;
	for (size_t id = 0; id < count && id < their_count; id++)
		if (ours[id] && theirs[id])
			*theirs[id] = ours[id];
}

int InitializeInjectionNvtx2(const void *(*table_for)(uint32_t id))
{
	static const entry plain[] = {
		[4] = (entry)start_described, [5] = (entry)start_narrow,
		[6] = (entry)start_wide,      [7] = (entry)end,
		[8] = (entry)push_described,  [9] = (entry)push_narrow,
		[10] = (entry)push_wide,      [11] = (entry)pop,
	};
	static const entry in_domains[] = {
		[2] = (entry)start_in,         [3] = (entry)end_in,
		[4] = (entry)push_in,          [5] = (entry)pop_in,
		[10] = (entry)register_narrow, [11] = (entry)register_wide,
		[12] = (entry)handle_narrow,   [13] = (entry)handle_wide,
	};
	const struct callback_table *table = table_for(CALLBACK_TABLE);

	if (!rs_setting_is_on("RINGSIDE_GPU") || !table || table->size < sizeof *table)
		return 0;
	install(table, PLAIN_MODULE, plain, sizeof plain / sizeof *plain);
	install(table, DOMAIN_MODULE, in_domains, sizeof in_domains / sizeof *in_domains);
	return 1;
}
