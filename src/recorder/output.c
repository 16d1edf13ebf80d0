#include "recorder/output.h"

#include <errno.h>
#include <string.h>

#include "format/folder_name.h"
#include "recorder/journal.h"
#include "recorder/ring.h"
#include "recorder/table.h"

#define USUAL_LOG_BYTES ((uint64_t)4 << 20)
#define LARGEST_BLOCK_BYTES ((uint64_t)64 << 10)

static uint64_t least(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

void rs_output_init(struct rs_output *output, const char *folder, uint64_t budget_bytes)
{
	uint64_t limit = least(USUAL_LOG_BYTES, budget_bytes / 8);

	if (limit < budget_bytes / (RS_MOST_LOGS / 2))
		limit = budget_bytes / (RS_MOST_LOGS / 2);
	output->folder = folder;
	output->budget_bytes = budget_bytes;
	output->log_limit_bytes = least(limit, rs_largest_file_bytes());
	output->outline.room =
		least(RS_MOST_OUTLINE_RUNS, budget_bytes / 32 / RS_OUTLINE_RUN_BYTES);
}

static int act_on(struct rs_output *output, struct rs_output_file *file, enum rs_disk_action action,
		  uint64_t offset)
{
	return rs_disk_call(&output->disk, action, &file->handle, NULL, 0, offset);
}

static void remove_file(struct rs_output *output, const char *path)
{
	rs_disk_call_on_path(&output->disk, RS_DISK_REMOVE, NULL, path);
}

static int check_file(struct rs_output *output, struct rs_output_file *file)
{
	int err = file->is_open ? act_on(output, file, RS_DISK_CHECK, 0) : -EBADF;

	file->is_open = err != -EBADF;
	return err;
}

static void close_file(struct rs_output *output, struct rs_output_file *file)
{
	if (file->is_open)
		act_on(output, file, RS_DISK_CLOSE, 0);
	file->is_open = false;
}

static int ensure_open(struct rs_output *output, struct rs_output_file *file, const char *path)
{
	int err = check_file(output, file);

	if (err != -EBADF)
		return err;
	err = rs_disk_call_on_path(&output->disk, RS_DISK_OPEN, &file->handle, path);
	file->is_open = !err;
	return err;
}

static int put(struct rs_output *output, struct rs_output_file *file, const void *bytes,
	       size_t length, uint64_t offset)
{
	int err = rs_disk_call(&output->disk, RS_DISK_WRITE, &file->handle, bytes, length, offset);

	file->needs_sync = true;
	if (!err && offset + length > file->bytes)
		file->bytes = offset + length;
	return err;
}

static int sync_file(struct rs_output *output, struct rs_output_file *file)
{
	if (!file->needs_sync || check_file(output, file))
		return 0;
	file->needs_sync = false;
	return act_on(output, file, RS_DISK_SYNC, 0);
}

int rs_output_prepare(struct rs_output *output, const char *ring_folder)
{
	struct rs_output_file note = { 0 };
	int err = rs_disk_call_on_path(&output->disk, RS_DISK_MAKE_FOLDER, NULL, output->folder);

	/* Whoever reads the recording later need not have the variable set. */
	if (!err && *ring_folder &&
	    !ensure_open(output, &note, rs_path_of("%s/" RS_NODE_FOLDER_FILE, output->folder).text))
		put(output, &note, ring_folder, strlen(ring_folder), 0);
	close_file(output, &note);
	return err;
}

int rs_output_catalog(struct rs_output *output)
{
	struct rs_file_header header = rs_file_header_for(RS_FILE_CATALOG);
	struct rs_output_file *file = &output->catalog;

	for (;;) {
		uint64_t offset;
		struct rs_cursor unwritten = rs_journal_unwritten(&offset);
		size_t length = rs_cursor_left(&unwritten);
		if (!length)
			return 0;
		int err = ensure_open(output, file,
				      rs_path_of("%s/" RS_CATALOG_FILE, output->folder).text);
		if (!err && !offset)
			err = put(output, file, &header, sizeof header, 0);
		if (!err)
			err = put(output, file, unwritten.at, length, sizeof header + offset);
		if (err)
			return err;
		rs_journal_mark_written(length);
	}
}

static struct rs_path log_path(const struct rs_output *output, unsigned number)
{
	return rs_path_of("%s/" RS_LOG_FILE, output->folder, number);
}

static void drop_oldest_log(struct rs_output *output)
{
	const struct rs_log_account *log = &output->logs[output->oldest_log % RS_MOST_LOGS];

	rs_count_loss(RS_LOST_OPS_DISK_LIMIT, (int64_t)log->ops);
	rs_count_loss(RS_LOST_SPANS, (int64_t)log->spans);
	output->log_bytes -= log->bytes;
	remove_file(output, log_path(output, output->oldest_log++).text);
}

/* Two files take turns, so that one is whole if the process dies in this. */
static void write_outline(struct rs_output *output)
{
	struct rs_path path =
		rs_path_of("%s/" RS_OUTLINE_FILE, output->folder, output->outline_generation % 2);
	struct rs_output_file file = { 0 };
	struct rs_buffer bytes = { 0 };

	rs_outline_write(&output->outline, &bytes);
	if (!bytes.failed && !ensure_open(output, &file, path.text) &&
	    !put(output, &file, bytes.bytes, bytes.length, 0) && !sync_file(output, &file))
		output->outline_generation++;
	close_file(output, &file);
	rs_buffer_fini(&bytes);
}

static bool lacks_room(const struct rs_output *output)
{
	uint64_t outlines =
		output->outline.count ? 2 * output->outline.room * RS_OUTLINE_RUN_BYTES : 0;
	uint64_t others = output->catalog.bytes + output->states[0].bytes +
			  output->states[1].bytes + outlines;

	return output->next_log - output->oldest_log > 1 &&
	       (output->next_log - output->oldest_log == RS_MOST_LOGS ||
		others + output->log_bytes + output->log_limit_bytes > output->budget_bytes);
}

static void make_room_for_log(struct rs_output *output)
{
	if (lacks_room(output) && output->outline.count)
		write_outline(output);
	while (lacks_room(output))
		drop_oldest_log(output);
}

static int start_log(struct rs_output *output)
{
	struct rs_file_header header = rs_file_header_for(RS_FILE_LOG);
	struct rs_path path = log_path(output, output->next_log);
	struct rs_buffer start = { 0 };

	make_room_for_log(output);
	output->log.bytes = 0;
	int err = ensure_open(output, &output->log, path.text);
	if (err)
		return err;
	rs_buffer_add(&start, &header, sizeof header);
	size_t block = rs_block_begin(&start);
	rs_buffer_add_varint(&start, output->logged_ops);
	rs_folder_name_write(&start, output->folder);
	rs_block_end(&start, block);
	err = start.failed ? -ENOMEM : put(output, &output->log, start.bytes, start.length, 0);
	if (err) {
		close_file(output, &output->log);
		remove_file(output, path.text);
	} else {
		output->logs[output->next_log++ % RS_MOST_LOGS] =
			(struct rs_log_account){ start.length };
		output->log_bytes += start.length;
		memset(&output->codec, 0, sizeof output->codec);
	}
	rs_buffer_fini(&start);
	return err;
}

size_t rs_output_block_bytes(const struct rs_output *output)
{
	return least(LARGEST_BLOCK_BYTES, output->log_limit_bytes / 4);
}

/* On a full disk, drops the oldest log and lowers the budget to what is already used. */
static int give_up_room(struct rs_output *output, int err)
{
	if ((err == -ENOSPC || err == -EDQUOT) && output->next_log - output->oldest_log > 1) {
		output->budget_bytes = least(output->budget_bytes, output->log_bytes);
		drop_oldest_log(output);
	}
	return err;
}

int rs_output_prepare_log(struct rs_output *output)
{
	struct rs_output_file *log = &output->log;

	if (!check_file(output, log) &&
	    log->bytes + 2 * rs_output_block_bytes(output) <= output->log_limit_bytes)
		return 0;
	sync_file(output, log);
	close_file(output, log);
	return give_up_room(output, start_log(output));
}

int rs_output_block(struct rs_output *output, const struct rs_buffer *block, size_t ops,
		    size_t spans)
{
	struct rs_log_account *account = &output->logs[(output->next_log - 1) % RS_MOST_LOGS];
	struct rs_output_file *log = &output->log;
	int err =
		block->failed ? -ENOMEM : put(output, log, block->bytes, block->length, log->bytes);

	if (err) {
		/* The codec has moved on past what the file holds, so this log must end here. */
		if (!account->ops && !account->spans) {
			output->log_bytes -= account->bytes;
			remove_file(output, log_path(output, --output->next_log).text);
		} else {
			act_on(output, log, RS_DISK_TRUNCATE, log->bytes);
		}
		close_file(output, log);
		return give_up_room(output, err);
	}
	account->bytes += block->length;
	account->ops += ops;
	account->spans += spans;
	output->log_bytes += block->length;
	output->logged_ops += ops;
	RS_STORE(rs_ring->status.logged_ops, output->logged_ops);
	return 0;
}

static struct rs_path state_path(const struct rs_output *output)
{
	return rs_path_of("%s/" RS_STATE_FILE, output->folder, (unsigned)(output->generation % 2));
}

int rs_output_state(struct rs_output *output, const struct rs_buffer *state)
{
	struct rs_output_file *file = &output->states[output->generation % 2];
	int err = sync_file(output, &output->catalog);

	if (!err)
		err = sync_file(output, &output->log);
	if (!err)
		err = ensure_open(output, file, state_path(output).text);
	if (!err)
		err = put(output, file, state->bytes, state->length, 0);
	if (!err && file->bytes > state->length + 4096 &&
	    !act_on(output, file, RS_DISK_TRUNCATE, state->length))
		file->bytes = state->length;
	if (!err)
		err = sync_file(output, file);
	output->generation += !err;
	return give_up_room(output, err);
}

void rs_output_remove_older_state(struct rs_output *output)
{
	remove_file(output, state_path(output).text);
}
