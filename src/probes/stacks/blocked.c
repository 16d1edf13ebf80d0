#include "probes/stacks/blocked.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "store/files.h"
#include "store/kernel_files.h"

enum {
	ARGUMENTS = 6,
	STACK_WORDS = 128,
};

/* What names the file in a call: the first argument as a descriptor, or one as a path. */
enum file_argument {
	NO_FILE = -2,
	DESCRIPTOR = -1,
};

#define CALL(name, file)                                                                           \
	{                                                                                          \
		SYS_##name, #name, file                                                            \
	}

static const struct known_call {
	long number;
	const char *name;
	int file;
} calls[] = {
	CALL(futex, NO_FILE),
	CALL(clock_nanosleep, NO_FILE),
	CALL(nanosleep, NO_FILE),
	CALL(ppoll, NO_FILE),
	CALL(pselect6, NO_FILE),
	CALL(epoll_pwait, NO_FILE),
	CALL(wait4, NO_FILE),
	CALL(waitid, NO_FILE),
	CALL(sched_yield, NO_FILE),
	CALL(mmap, NO_FILE),
	CALL(munmap, NO_FILE),
	CALL(sync, NO_FILE),
	CALL(read, DESCRIPTOR),
	CALL(readv, DESCRIPTOR),
	CALL(pread64, DESCRIPTOR),
	CALL(write, DESCRIPTOR),
	CALL(writev, DESCRIPTOR),
	CALL(pwrite64, DESCRIPTOR),
	CALL(fsync, DESCRIPTOR),
	CALL(fdatasync, DESCRIPTOR),
	CALL(flock, DESCRIPTOR),
	CALL(fcntl, DESCRIPTOR),
	CALL(ioctl, DESCRIPTOR),
	CALL(getdents64, DESCRIPTOR),
	CALL(fstat, DESCRIPTOR),
	CALL(close, DESCRIPTOR),
	CALL(sendfile, DESCRIPTOR),
	CALL(connect, DESCRIPTOR),
	CALL(accept4, DESCRIPTOR),
	CALL(recvfrom, DESCRIPTOR),
	CALL(recvmsg, DESCRIPTOR),
	CALL(sendto, DESCRIPTOR),
	CALL(sendmsg, DESCRIPTOR),
	CALL(openat, 1),
	CALL(newfstatat, 1),
	CALL(unlinkat, 1),
	CALL(mkdirat, 1),
#ifdef __x86_64__
	CALL(poll, NO_FILE),
	CALL(select, NO_FILE),
	CALL(epoll_wait, NO_FILE),
	CALL(pause, NO_FILE),
	CALL(open, 0),
	CALL(stat, 0),
	CALL(lstat, 0),
	CALL(access, 0),
	CALL(rename, 0),
	CALL(unlink, 0),
	CALL(mkdir, 0),
#endif
};

static void read_file_name(pid_t pid, int argument, const uint64_t *arguments, char *file)
{
	if (argument == DESCRIPTOR) {
		ssize_t length = readlink(rs_path_of("/proc/%d/fd/%d", pid, (int)arguments[0]).text,
					  file, RS_LONGEST_TEXT - 1);
		file[length > 0 ? length : 0] = 0;
	} else if (argument != NO_FILE) {
		memset(file, 0, RS_LONGEST_TEXT);
		/* The path may end its mapping, and then the read stops short. */
		rs_peek(pid, arguments[argument], file, RS_LONGEST_TEXT - 1);
	}
}

/* The kernel gives "running", or the call's number, its arguments and the stack pointer. */
void rs_system_call_read(pid_t pid, pid_t thread, struct rs_system_call *call)
{
	struct rs_kernel_text line =
		rs_kernel_text_of(rs_path_of("/proc/%d/task/%d/syscall", pid, thread).text);
	uint64_t words[ARGUMENTS + 1];
	char *at;
	long number = strtol(line.text, &at, 10);

	*call = (struct rs_system_call){ 0 };
	if (at == line.text)
		return;
	for (size_t i = 0; i <= ARGUMENTS; i++)
		words[i] = strtoull(at, &at, 16);
	call->key = rs_checksum(line.text, strlen(line.text));
	call->stack_pointer = words[ARGUMENTS];
	for (const struct known_call *known = calls; known < calls + sizeof calls / sizeof *calls;
	     known++)
		if (known->number == number) {
			call->name = known->name;
			read_file_name(pid, known->file, words, call->file);
		}
}

uint64_t rs_thread_time_slices(pid_t pid, pid_t thread)
{
	return (uint64_t)rs_kernel_column(
		rs_path_of("/proc/%d/task/%d/schedstat", pid, thread).text, 2);
}

struct mapping {
	uintptr_t start, end;
	bool is_code;
	const char *path; /* lent until the next; empty for none */
};

struct mappings {
	FILE *file;
	char line[PATH_MAX + 128];
};

static void open_mappings(struct mappings *mappings, pid_t pid)
{
	mappings->file = fopen(rs_path_of("/proc/%d/maps", pid).text, "re");
}

/* Closes the file after the last. */
static bool next_mapping(struct mappings *mappings, struct mapping *mapping)
{
	char *at = mappings->line;

	if (!mappings->file)
		return false;
	if (!fgets(at, sizeof mappings->line, mappings->file)) {
		fclose(mappings->file);
		return false;
	}
	at[strcspn(at, "\n")] = 0;
	mapping->start = strtoull(at, &at, 16);
	mapping->end = strtoull(at + 1, &at, 16);
	mapping->is_code = strlen(at) > 3 && at[3] == 'x';
	mapping->path = strchrnul(at, '/');
	return true;
}

/* Ringside's own code only passes calls on, and leaves old addresses all over the stack. */
static bool is_runtime_library(const char *path)
{
	return strstr(path, "/libc.so") || strstr(path, "/libc-2") || strstr(path, "/libpthread") ||
	       strstr(path, "/libstdc++") || strstr(strrchr(path, '/'), "ringside");
}

void rs_system_call_find_library(pid_t pid, const struct rs_system_call *call,
				 char library[RS_LONGEST_TEXT])
{
	uintptr_t words[STACK_WORDS] = { 0 };
	size_t first = STACK_WORDS;
	struct mappings mappings;

	*library = 0;
	rs_peek(pid, call->stack_pointer, words, sizeof words);
	open_mappings(&mappings, pid);
	for (struct mapping mapping; next_mapping(&mappings, &mapping);)
		for (size_t i = 0; i < first && mapping.is_code && *mapping.path &&
				   !is_runtime_library(mapping.path);
		     i++)
			if (words[i] >= mapping.start && words[i] < mapping.end) {
				first = i;
				snprintf(library, RS_LONGEST_TEXT, "%s",
					 strrchr(mapping.path, '/') + 1);
			}
}

uintptr_t rs_mapping_in(pid_t pid, uintptr_t base)
{
	static struct rs_path own;
	struct mappings mappings = { 0 };
	uintptr_t found = 0;

	if (!*own.text)
		open_mappings(&mappings, getpid());
	for (struct mapping mapping; next_mapping(&mappings, &mapping);)
		if (mapping.start == base)
			own = rs_path_of("%s", mapping.path);
	open_mappings(&mappings, pid);
	for (struct mapping mapping; next_mapping(&mappings, &mapping);)
		if (!found && *own.text && strcmp(mapping.path, own.text) == 0)
			found = mapping.start;
	return found;
}
