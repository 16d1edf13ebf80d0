/* The prefixes that launchers and PyTorch put before a line. */
#include <ctype.h>

#include "base/pool.h"
#include "import/log/output.h"

enum {
	LONGEST_PREFIX = 200
};

int32_t rs_log_small(int64_t number)
{
	return number >= 0 && number < 1 << 22 ? (int32_t)number : -1;
}

static bool is_in_name(char letter)
{
	return isalnum((unsigned char)letter) || letter == '-' || letter == '_' || letter == '.';
}

/* A host's name has a digit or a hyphen, unlike "WARNING" or "srun". */
static size_t host_length(struct rs_slice text)
{
	size_t length = 0;
	bool is_plain_word = true;

	for (; length < text.length && is_in_name(text.at[length]); length++)
		is_plain_word &= !isdigit((unsigned char)text.at[length]) && text.at[length] != '-';
	return is_plain_word ? 0 : length;
}

/* " 3: " by srun, "node1: " by pdsh, "node1 3: " by PALS, "[pod/a/b] " by kubectl. */
static void read_first_label(struct rs_model *model, struct rs_slice head,
			     struct rs_speaker *speaker)
{
	const char *bracket =
		rs_slice_starts(head, "[pod/") ? memchr(head.at, ']', head.length) : NULL;
	int64_t task;

	for (; head.length && *head.at == ' '; head.length--)
		head.at++;
	size_t length = host_length(head);
	struct rs_slice rest = { head.at + length, head.length - length }, own = head;
	if (bracket) {
		speaker->node =
			rs_pool_add(model->strings, head.at + 1, (size_t)(bracket - head.at - 1));
	} else if (rs_log_take_number(&own, ":", &task) && (own.length == 1 || own.at[1] == ' ')) {
		speaker->task = rs_log_small(task);
	} else if (length && (rs_slice_starts(rest, ": ") || rs_slice_is(rest, ":"))) {
		speaker->node = rs_pool_add(model->strings, head.at, length);
	} else if (length && rs_slice_starts(rest, " ") && isalpha((unsigned char)*head.at)) {
		rest = (struct rs_slice){ rest.at + 1, rest.length - 1 };
		if (rs_log_take_number(&rest, ":", &task) && rs_slice_starts(rest, ": "))
			speaker->task = rs_log_small(task);
	}
}

struct rs_speaker rs_log_speaker(struct rs_model *model, struct rs_slice line,
				 struct rs_slice before)
{
	struct rs_slice head = { line.at, RS_MIN((size_t)(before.at + before.length - line.at),
						 LONGEST_PREFIX) };
	const char *tag = rs_slice_find(head, "]<std");
	struct rs_speaker speaker = {
		.rank = rs_log_small(rs_log_field(rs_log_after_last(before, "[rank"), "", "]", -1)),
		.task = -1,
		.local_rank = rs_log_small(rs_log_field(head, "[default", "]", -1)),
		.pid = rs_slice_find(head, "(")
			       ? rs_log_small(rs_log_field(head, " pid=", ",)", -1))
			       : -1,
	};

	read_first_label(model, head, &speaker);
	/* Open MPI's "[1,3]<stderr>:" */
	if (tag)
		speaker.task = rs_log_small(rs_log_field(
			rs_log_after_last((struct rs_slice){ head.at, (size_t)(tag + 1 - head.at) },
					  ","),
			"", "]", -1));
	return speaker;
}

uint64_t rs_speaker_key(const struct rs_speaker *speaker)
{
	uint64_t key =
		rs_hash_mix((uint64_t)(uint32_t)speaker->rank << 32 | (uint32_t)speaker->task,
			    (uint64_t)(uint32_t)speaker->local_rank << 32 | (uint32_t)speaker->pid);

	return rs_hash_mix(key, (uintptr_t)speaker->node);
}
