/*
 * A thread's stack is one span for as long as it stays the same, so the open spans are the newest.
 */
#include "probes/stacks/stacks.h"

#include "probes/stacks/blocked.h"
#include "probes/stacks/frame_tree.h"
#include "recorder/entries.h"

enum {
	MOST_THREADS = 24,
	MOST_TRACKS = 64,
	STILL_ROUNDS = 5,    /* about a second */
	LIBRARY_ROUNDS = 25, /* between two searches of the mappings, which take a millisecond */
	WORKER_ROUNDS = 5,
};

struct track {
	pid_t id; /* 0 for a free track */
	uint64_t round;
	rs_ref span;
	uint32_t number; /* of the span's stack */
	bool is_blocked;
	enum rs_thread_role role;
	uint64_t stack_key, call_key, slices;
	unsigned same_stacks, same_calls; /* for so many rounds */
	uint32_t python_number, blocked_number;
};

static struct track tracks[MOST_TRACKS];
static uint64_t this_round, library_round;
static struct rs_stack stack;

static struct track *track_for(pid_t id)
{
	struct track *spare = NULL;

	for (struct track *track = tracks; track < tracks + MOST_TRACKS; track++) {
		if (track->id == id)
			return track;
		spare = spare || track->id ? spare : track;
	}
	if (spare)
		spare->id = id;
	return spare;
}

static void show(struct track *track, uint32_t number, bool is_blocked)
{
	if (number == track->number && is_blocked == track->is_blocked)
		return;
	rs_ref earlier = track->span;
	struct rs_span_slot span = {
		.start = rs_ticks(),
		.value = number,
		.shape = { (uint32_t)track->id, is_blocked, .kind = RS_SPAN_STACK,
			   .detail = (uint8_t)track->role },
	};

	/* The new one first, so that a kill finds at least one. */
	track->span = number ? rs_span_add(&span) : 0;
	rs_span_end(earlier, span.start);
	track->number = number;
	track->is_blocked = is_blocked;
}

static bool is_in_file(const struct rs_interpreter *python, const struct rs_place *place,
		       const char *name)
{
	char file[RS_LONGEST_TEXT];

	return rs_interpreter_text(python, place->file, file) && strstr(file, name);
}

/* Files come and go by the million, so one is named only once a call has stood still on it. */
static uint32_t add_system_call(const struct rs_interpreter *python, struct track *track,
				struct rs_system_call *call)
{
	uint64_t slices =
		call->key == track->call_key ? rs_thread_time_slices(python->pid, track->id) : 0;

	track->same_calls = slices && slices == track->slices ? track->same_calls + 1 : 0;
	track->call_key = call->key;
	track->slices = slices;
	if (track->same_calls < STILL_ROUNDS) {
		track->blocked_number = 0;
		return rs_frames_add_system_call(track->python_number, call->name, NULL);
	}
	if (!track->blocked_number && !*call->file &&
	    (!library_round || this_round - library_round >= LIBRARY_ROUNDS)) {
		library_round = this_round;
		rs_system_call_find_library(python->pid, call, call->file);
	}
	if (!track->blocked_number && *call->file)
		track->blocked_number =
			rs_frames_add_system_call(track->python_number, call->name, call->file);
	return track->blocked_number
		       ? track->blocked_number
		       : rs_frames_add_system_call(track->python_number, call->name, NULL);
}

static void take_stack(const struct rs_interpreter *python, struct track *track)
{
	uint64_t key = 0;

	for (size_t i = 0; i < stack.depth; i++)
		key = key * 31 + stack.places[i].key;
	track->same_stacks = key == track->stack_key ? track->same_stacks + 1 : 0;
	track->stack_key = key;
	if (!track->same_stacks)
		track->call_key = 0;
	if (track->same_stacks <= 1)
		track->python_number = rs_frames_number(python, &stack, track->same_stacks);
	if (track->role == RS_THREAD_OTHER && !track->same_stacks &&
	    !is_in_file(python, stack.places, "/threading.py"))
		track->role = RS_THREAD_NATIVE;
}

/* Returns whether it waits for storage. */
static bool sample_thread(const struct rs_interpreter *python, uintptr_t state, pid_t id,
			  enum rs_thread_role role)
{
	bool is_sound = rs_interpreter_stack(python, state, &stack);
	struct track *track = id && (stack.depth || !is_sound) ? track_for(id) : NULL;
	struct rs_system_call call = { 0 };

	if (!track)
		return false;
	track->role = track->round ? track->role : role;
	track->round = this_round;
	if (!is_sound)
		return false;
	take_stack(python, track);
	if (track->role != RS_THREAD_OTHER)
		rs_system_call_read(python->pid, id, &call);
	if (call.name && track->python_number) {
		uint32_t number = add_system_call(python, track, &call);
		show(track, number, track->same_calls >= STILL_ROUNDS);
	} else {
		track->same_calls = 0;
		show(track, track->python_number, false);
	}
	return rs_system_call_is_on_storage(&call);
}

static bool waits_for_loader(const struct rs_interpreter *own, const struct track *track)
{
	static bool is_in_loader;

	if (!track || track->same_stacks < WORKER_ROUNDS)
		return false;
	if (track->same_stacks == WORKER_ROUNDS) {
		is_in_loader = false;
		for (size_t i = 0; i < stack.depth && !is_in_loader; i++)
			is_in_loader = is_in_file(own, &stack.places[i], "/dataloader.py");
	}
	return is_in_loader;
}

static void sample_workers(const struct rs_interpreter *own, bool finds_them)
{
	static const struct rs_interpreter *workers;
	static size_t count;
	struct rs_python_thread oldest;

	if (finds_them)
		workers = rs_workers_find(own, &count);
	for (size_t i = 0; i < count; i++)
		if (rs_interpreter_threads(&workers[i], &oldest, 1))
			sample_thread(&workers[i], oldest.state, workers[i].pid, RS_THREAD_WORKER);
}

bool rs_stacks_sample(const struct rs_interpreter *own)
{
	struct rs_python_thread threads[MOST_THREADS];
	size_t count = rs_interpreter_threads(own, threads, MOST_THREADS);

	if (!count)
		return false;
	const struct rs_python_thread *oldest = &threads[count - 1];
	pid_t main_id = oldest->id ? oldest->id : own->pid;
	this_round++;
	rs_frames_refill();
	bool waits_for_storage = sample_thread(own, oldest->state, main_id, RS_THREAD_MAIN);
	const struct track *main_track = track_for(main_id);
	if (waits_for_loader(own, main_track))
		sample_workers(own, main_track->same_stacks == WORKER_ROUNDS);
	rs_errors_sample(own, oldest);
	for (const struct rs_python_thread *thread = threads; thread < oldest; thread++)
		sample_thread(own, thread->state, thread->id, RS_THREAD_OTHER);
	for (struct track *track = tracks; track < tracks + MOST_TRACKS; track++)
		if (track->id && track->round != this_round) {
			show(track, 0, false);
			*track = (struct track){ 0 };
		}
	return waits_for_storage;
}

void rs_stacks_forget(void)
{
	memset(tracks, 0, sizeof tracks);
	rs_frames_forget();
	rs_errors_forget();
}
