/* The outline of a process's steps: of its two files, the intact one that reaches further. */
#include "import/native/process.h"

static void read_file(struct rs_process *process, unsigned number)
{
	__typeof__(process->rank.outline) runs = { 0 }, *kept = &process->rank.outline;
	struct rs_buffer file = { 0 };
	struct rs_file_header header;
	struct rs_cursor block;

	rs_file_read(rs_path_of("%s/" RS_OUTLINE_FILE, process->stored.folder.text, number).text,
		     &file);
	struct rs_cursor in = rs_cursor_over(file.bytes, file.length);
	if (!rs_file_header_read(&in, RS_FILE_OUTLINE, &header) && rs_cursor_block(&in, &block))
		for (struct rs_outline_run run = { 0 }; rs_outline_decode(&block, &run);) {
			*RS_PUSH(runs) = run;
			runs.items[runs.count - 1].end_ns += process->stored.epoch_ns;
		}
	rs_buffer_fini(&file);
	if (!runs.count || (kept->count && kept->items[kept->count - 1].end_ns >=
						   runs.items[runs.count - 1].end_ns)) {
		RS_CLEAR(runs);
		return;
	}
	RS_CLEAR(*kept);
	*kept = runs;
}

void rs_process_read_outline(struct rs_process *process)
{
	read_file(process, 0);
	read_file(process, 1);
}
