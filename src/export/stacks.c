#include "export/stacks.h"

#include "export/encoding/terminal.h"
#include "export/prose/phrases.h"

#define STILL_NS 1000000000

enum {
	BRIEF_GROUPS = 5,
	BRIEF_INNERMOST = 3,
	BRIEF_FRAMES = 10,
};

static void write_heading(struct rs_out *out, const struct rs_stack_group *group)
{
	static const char *const threads[RS_THREAD_ROLE_COUNT] = { ", another thread", "",
								   ", a thread of a library's",
								   ", a worker process" };
	struct rs_text text = { 0 };

	rs_text_add(&text, "%s%s", rs_human_ranks(group->ranks.items, group->ranks.count).text,
		    threads[group->role]);
	if (group->exception)
		rs_text_add(&text, ", where it raised %.*s", rs_gist_length(group->exception),
			    group->exception);
	else if (group->still_ns >= STILL_NS)
		rs_text_add(&text, ", for %s", rs_human_ns((double)group->still_ns).text);
	rs_terminal_line(out, RS_PLAIN, "  %s:", text.items);
	RS_CLEAR(text);
}

static void write_frames(struct rs_out *out, const struct rs_frame *frame, bool is_brief)
{
	size_t shown = 0, passed = 0;

	for (; frame; frame = frame->caller) {
		if (is_brief &&
		    (shown >= BRIEF_FRAMES || (shown >= BRIEF_INNERMOST && !frame->is_users))) {
			passed++;
			continue;
		}
		if (passed)
			rs_terminal_line(out, RS_DIM, "      (%zu more)", passed);
		if (is_brief || frame->is_system_call)
			rs_terminal_line(out, frame->is_users ? RS_BOLD : RS_PLAIN, "      %s",
					 rs_say_frame(frame).text);
		else
			rs_terminal_line(out, frame->is_users ? RS_BOLD : RS_PLAIN,
					 "      %s (%s:%u)",
					 frame->function ? frame->function : "?",
					 frame->file ? frame->file : "?", frame->line);
		shown++;
		passed = 0;
	}
	if (passed)
		rs_terminal_line(out, RS_DIM, "      (%zu more)", passed);
}

void rs_stacks_write_text(struct rs_out *out, const rs_stack_groups *groups, bool is_brief)
{
	size_t count = is_brief ? RS_MIN(groups->count, BRIEF_GROUPS) : groups->count;

	if (count)
		rs_terminal_line(out, RS_BOLD, "Stacks, the innermost frame first");
	for (size_t i = 0; i < count; i++) {
		write_heading(out, &groups->items[i]);
		write_frames(out, groups->items[i].frame, is_brief);
	}
	if (count < groups->count)
		rs_terminal_line(out, RS_DIM, "  and %zu more (`ringside stacks` has all)",
				 groups->count - count);
}

void rs_stacks_put(struct rs_json_writer *json, const rs_stack_groups *groups)
{
	rs_json_begin_array(json, "stacks");
	RS_EACH(group, *groups) {
		const struct rs_frame *call = group->frame->is_system_call ? group->frame : NULL;
		rs_json_begin_object(json, NULL);
		rs_json_put_numbers(json, "ranks", group->ranks.items, group->ranks.count);
		rs_json_put_string(json, "thread", rs_thread_role_name(group->role));
		rs_json_put_double(json, "still_us", (double)group->still_ns / 1e3);
		rs_json_put_string(json, "exception", group->exception);
		rs_json_put_string(json, "system_call", call ? call->function : NULL);
		rs_json_put_string(json, "waits_on", call ? call->file : NULL);
		rs_json_begin_array(json, "frames");
		for (const struct rs_frame *frame = rs_frame_in_python(group->frame); frame;
		     frame = frame->caller) {
			rs_json_begin_object(json, NULL);
			rs_json_put_string(json, "file", frame->file);
			rs_json_put_int_if(json, "line", frame->line, frame->line);
			rs_json_put_string(json, "function", frame->function);
			rs_json_end_object(json);
		}
		rs_json_end_array(json);
		rs_json_end_object(json);
	}
	rs_json_end_array(json);
}
