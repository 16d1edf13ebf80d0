#include "export/encoding/out.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"

static struct rs_out *over(int fd, const char *name)
{
	struct rs_out *out = RS_NEW(struct rs_out, 1);
	const char *no_colour = getenv("NO_COLOR"), *terminal = getenv("TERM");
	struct winsize size;

	if (!ioctl(fd, TIOCGWINSZ, &size))
		out->columns = size.ws_col;
	out->fd = fd;
	out->name = name;
	out->colour = isatty(fd) && !(no_colour && *no_colour) &&
		      !(terminal && strcmp(terminal, "dumb") == 0);
	return out;
}

struct rs_out *rs_out_stdout(void)
{
	return over(STDOUT_FILENO, "standard output");
}

struct rs_out *rs_out_stderr(void)
{
	return over(STDERR_FILENO, "standard error");
}

static void release(struct rs_out *out)
{
	free(out->draft);
	free(out->target);
	free(out);
}

static int explain(struct rs_error *error, int code, const char *name)
{
	const char *remedy = "choose another place";

	if (code == -ENOENT)
		remedy = "create its folder first";
	else if (code == -EISDIR)
		remedy = "name a file, not a folder";
	else if (code == -ENOSPC || code == -EDQUOT)
		remedy = "free some space or choose another disk";
	else if (code == -EFBIG)
		remedy = "raise the file size limit (ulimit -f)";
	return rs_fail(error, code, "cannot write %s: %s; %s", name, strerror(-code), remedy);
}

static char *_Atomic open_drafts_name;

static void remove_draft_and_die(int number)
{
	const char *name = open_drafts_name;

	if (name)
		unlink(name);
	raise(number);
}

/* A signal that is ignored or handled is left so. */
static void remove_at_a_signal(char *draft)
{
	static const int numbers[] = { SIGINT, SIGTERM, SIGHUP };
	struct sigaction old,
		own = { .sa_handler = remove_draft_and_die, .sa_flags = (int)SA_RESETHAND };

	open_drafts_name = draft;
	for (size_t i = 0; i < RS_COUNT_OF(numbers); i++)
		if (!sigaction(numbers[i], NULL, &old) && old.sa_handler == SIG_DFL)
			sigaction(numbers[i], &own, NULL);
}

/* Beside the file that a link leads to, so that the rename keeps the link and stays on one disk. */
static int open_draft(struct rs_out *out, const char *path, const struct stat *old)
{
	char *real = realpath(path, NULL);
	struct rs_text text = { 0 };
	int fd = -1;

	rs_text_add(&text, "%s", real ? real : path);
	free(real);
	out->target = rs_text_take(&text);
	if (old && access(out->target, W_OK))
		return -1;

	const char *slash = strrchr(out->target, '/');
	int folder_length = slash ? (int)(slash - out->target) + 1 : 0;
	for (unsigned turn = 0; fd < 0 && (!turn || errno == EEXIST); turn++) {
		free(out->draft);
		rs_text_add(&text, "%.*s.ringside-%d-%u.part", folder_length, out->target, getpid(),
			    turn);
		out->draft = rs_text_take(&text);
		fd = open(out->draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
			  old ? old->st_mode & 0777 : 0666);
	}
	if (fd >= 0)
		remove_at_a_signal(out->draft);
	return fd;
}

static bool is_standard_output(const struct stat *file)
{
	struct stat standard;

	return !fstat(STDOUT_FILENO, &standard) && standard.st_dev == file->st_dev &&
	       standard.st_ino == file->st_ino;
}

int rs_out_open(const char *path, struct rs_out **out, struct rs_error *error)
{
	struct stat old;
	bool exists = !stat(path, &old);

	if (strcmp(path, "-") == 0 || (exists && is_standard_output(&old))) {
		*out = rs_out_stdout();
		return 0;
	}
	struct rs_out *file = RS_NEW(struct rs_out, 1);
	file->name = path;
	file->owns_fd = true;
	if (exists && !S_ISREG(old.st_mode))
		file->fd = open(path, O_WRONLY | O_CLOEXEC);
	else
		file->fd = open_draft(file, path, exists ? &old : NULL);
	if (file->fd < 0) {
		int code = -errno;
		release(file);
		return explain(error, code, path);
	}
	*out = file;
	return 0;
}

int rs_out_close(struct rs_out *out, struct rs_error *error)
{
	rs_out_flush(out);
	int code = out->error;

	/* Network file systems report a full disk as late as this. */
	if (out->owns_fd && close(out->fd) && !code)
		code = -errno;
	if (out->draft && !code && rename(out->draft, out->target))
		code = -errno;
	if (out->draft && code)
		unlink(out->draft);
	if (out->draft)
		open_drafts_name = NULL;
	if (code)
		explain(error, code, out->name);
	release(out);
	return code;
}

static void write_all(struct rs_out *out, const char *bytes, size_t length)
{
	for (size_t done = 0; done < length && !out->error;) {
		ssize_t wrote = write(out->fd, bytes + done, length - done);
		if (wrote > 0)
			done += (size_t)wrote;
		else if (!wrote || errno != EINTR)
			out->error = wrote ? -errno : -EIO;
	}
}

void rs_out_flush(struct rs_out *out)
{
	write_all(out, out->buffer, out->used);
	out->used = 0;
}

void rs_out_bytes(struct rs_out *out, const void *bytes, size_t length)
{
	if (length > sizeof out->buffer - out->used)
		rs_out_flush(out);
	if (length > sizeof out->buffer) {
		write_all(out, bytes, length);
	} else if (length) {
		memcpy(out->buffer + out->used, bytes, length);
		out->used += length;
	}
}

void rs_out_format(struct rs_out *out, const char *format, ...)
{
	va_list args;
	char *text = NULL;

	va_start(args, format);
	int length = vasprintf(&text, format, args);
	va_end(args);
	if (length < 0) {
		out->error = -ENOMEM;
		return;
	}
	rs_out_bytes(out, text, (size_t)length);
	free(text);
}

void rs_out_uint(struct rs_out *out, uint64_t value)
{
	char digits[20];
	size_t first = sizeof digits;

	for (; value >= 100; value /= 100) {
		unsigned pair = (unsigned)(value % 100);
		digits[--first] = (char)('0' + pair % 10);
		digits[--first] = (char)('0' + pair / 10);
	}
	digits[--first] = (char)('0' + value % 10);
	if (value >= 10)
		digits[--first] = (char)('0' + value / 10);
	rs_out_bytes(out, digits + first, sizeof digits - first);
}

/* Writes the sign, if any, and returns the magnitude. */
static uint64_t after_sign(struct rs_out *out, int64_t value)
{
	if (value >= 0)
		return (uint64_t)value;
	rs_out_char(out, '-');
	return 0 - (uint64_t)value;
}

void rs_out_int(struct rs_out *out, int64_t value)
{
	rs_out_uint(out, after_sign(out, value));
}

void rs_out_ns_as_us(struct rs_out *out, int64_t ns)
{
	uint64_t size = after_sign(out, ns);

	rs_out_uint(out, size / 1000);
	rs_out_char(out, '.');
	for (unsigned place = 100; place; place /= 10)
		rs_out_char(out, (char)('0' + size / place % 10));
}
