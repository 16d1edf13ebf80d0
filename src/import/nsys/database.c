#include "import/nsys/database.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <strings.h>
#include <sys/stat.h>

#include "base/text.h"

/* SQLite's numbers, which its interface fixes. */
enum {
	OLDEST_VERSION = 3031000,
	OPEN_READ_ONLY = 0x1,
	OPEN_URI = 0x40,
	OPEN_NO_MUTEX = 0x8000,
	DESERIALIZE_READ_ONLY = 4,
	RESULT_ERROR = 1,
	RESULT_ROW = 100,
	RESULT_DONE = 101,
	TYPE_NULL = 5,
	CONFIG_ENABLE_VIEW = 1015,
	CONFIG_TRUSTED_SCHEMA = 1017,
	LIMIT_LENGTH = 0,
	LIMIT_EXPRESSION_DEPTH = 3,
	LIMIT_FUNCTION_ARGUMENTS = 6,
};

enum {
	LONGEST_VALUE = 64 << 20,
	DEEPEST_EXPRESSION = 20,
	/* Pages that point at each other could be read for ever. A row takes at least 4 bytes. */
	LEAST_ROW_BYTES = 4,
};

static struct {
	const char *(*libversion)(void);
	int (*libversion_number)(void);
	int (*open_v2)(const char *name, void **handle, int flags, const char *vfs);
	int (*close)(void *handle);
	int (*db_config)(void *handle, int option, ...);
	int (*limit)(void *handle, int which, int value);
	int (*drop_modules)(void *handle, const char **kept);
	int (*exec)(void *handle, const char *sql, void *callback, void *context, char **message);
	int (*prepare_v2)(void *handle, const char *sql, int length, struct rs_row **out,
			  const char **rest);
	int (*step)(struct rs_row *row);
	int (*finalize)(struct rs_row *row);
	int (*column_count)(struct rs_row *row);
	const char *(*column_name)(struct rs_row *row, int column);
	int (*column_type)(struct rs_row *row, int column);
	long long (*column_int64)(struct rs_row *row, int column);
	const char *(*column_text)(struct rs_row *row, int column);
	int (*column_bytes)(struct rs_row *row, int column);
	const char *(*errstr)(int result);
	/* Optional before 3.36. */
	int (*deserialize)(void *handle, const char *schema, void *bytes, long long length,
			   long long room, unsigned flags);
	bool is_usable;
} sqlite;

struct rs_database {
	void *handle;
	struct rs_text content; /* of one that is in memory */
	uint64_t bytes;
	const char *trouble;
};

static void find_sqlite(void)
{
	void *library = dlopen("libsqlite3.so.0", RTLD_NOW | RTLD_LOCAL);

#define FIND(name) (*(void **)&sqlite.name = dlsym(library, "sqlite3_" #name))
	sqlite.is_usable =
		library && FIND(libversion) && FIND(libversion_number) && FIND(open_v2) &&
		FIND(close) && FIND(db_config) && FIND(limit) && FIND(drop_modules) && FIND(exec) &&
		FIND(prepare_v2) && FIND(step) && FIND(finalize) && FIND(column_count) &&
		FIND(column_name) && FIND(column_type) && FIND(column_int64) && FIND(column_text) &&
		FIND(column_bytes) && FIND(errstr) && sqlite.libversion_number() >= OLDEST_VERSION;
	if (sqlite.is_usable)
		FIND(deserialize);
#undef FIND
}

const char *rs_sqlite_version(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, find_sqlite);
	return sqlite.is_usable ? sqlite.libversion() : NULL;
}

/* A file that is compressed or in an archive is read from memory, so nothing goes to disk. */
static int connect_to_memory(struct rs_stream *stream, struct rs_database *database)
{
	struct rs_text *content = &database->content;
	int result =
		sqlite.open_v2(":memory:", &database->handle, OPEN_READ_ONLY | OPEN_NO_MUTEX, NULL);

	rs_stream_read_rest(stream, content);
	database->bytes = content->count;
	/* These bytes may ask for a write-ahead log, which a database in memory cannot have. */
	if (content->count > 19)
		content->items[18] = content->items[19] = 1;
	return result ? result
		      : sqlite.deserialize(database->handle, "main", content->items,
					   (long long)content->count, (long long)content->count,
					   DESERIALIZE_READ_ONLY);
}

/* As immutable, it is neither locked nor given a journal, so its folder may be read-only. */
static int connect_to(const char *path, struct rs_database *database)
{
	struct rs_text uri = { 0 };
	struct stat about;

	rs_text_add(&uri, "file:");
	for (const char *at = path; *at; at++)
		rs_text_add(&uri, "%%%02x", (unsigned char)*at);
	rs_text_add(&uri, "?immutable=1");
	int result = sqlite.open_v2(uri.items, &database->handle,
				    OPEN_READ_ONLY | OPEN_URI | OPEN_NO_MUTEX, NULL);
	database->bytes = stat(path, &about) ? 0 : (uint64_t)about.st_size;
	RS_CLEAR(uri);
	return result;
}

/* Nothing in the file may compute: no views, virtual tables or functions in generated columns. */
static void distrust(void *handle)
{
	sqlite.db_config(handle, CONFIG_ENABLE_VIEW, 0, NULL);
	sqlite.db_config(handle, CONFIG_TRUSTED_SCHEMA, 0, NULL);
	sqlite.drop_modules(handle, NULL);
	sqlite.limit(handle, LIMIT_LENGTH, LONGEST_VALUE);
	sqlite.limit(handle, LIMIT_EXPRESSION_DEPTH, DEEPEST_EXPRESSION);
	sqlite.limit(handle, LIMIT_FUNCTION_ARGUMENTS, 0);
	/* Without writable_schema, SQLite refuses the whole of a file that is cut short. */
	sqlite.exec(handle, "PRAGMA cell_size_check = ON; PRAGMA writable_schema = ON", NULL, NULL,
		    NULL);
}

/* The header gives the size of a page at byte 16, with 1 for 65,536, and their count at 28. */
static uint64_t stated_bytes(const struct rs_stream *stream)
{
	const unsigned char *at = (const unsigned char *)stream->at;

	if (stream->end - stream->at < 32)
		return 0;
	uint64_t page_bytes = (uint64_t)at[16] << 8 | (uint64_t)at[17] << 16;

	return page_bytes *
	       ((uint64_t)at[28] << 24 | (uint64_t)at[29] << 16 | (uint64_t)at[30] << 8 | at[31]);
}

int rs_database_open(const struct rs_input *input, struct rs_database **out, struct rs_error *error)
{
	bool is_plain = input->stream->is_plain_file;
	uint64_t whole_bytes = stated_bytes(input->stream);

	if (!rs_sqlite_version())
		return rs_fail(error, -ENOPKG,
			       "%s: it is an SQLite file, and this machine cannot read "
			       "one; " RS_SQLITE_REMEDY,
			       input->path);
	if (!is_plain && !sqlite.deserialize)
		return rs_fail(error, -ENOPKG,
			       "%s: SQLite %s cannot read a packed export; unpack it first",
			       input->path, rs_sqlite_version());
	struct rs_database *database = RS_NEW(struct rs_database, 1);
	int result = is_plain ? connect_to(input->path, database)
			      : connect_to_memory(input->stream, database);
	if (result) {
		rs_database_close(database);
		return rs_fail(error, -EBADMSG, "%s: %s; export it again", input->path,
			       sqlite.errstr(result));
	}
	distrust(database->handle);
	database->trouble = input->stream->trouble          ? input->stream->trouble
			    : database->bytes < whole_bytes ? "it is cut short"
							    : NULL;
	*out = database;
	return 0;
}

void rs_database_close(struct rs_database *database)
{
	sqlite.close(database->handle);
	RS_CLEAR(database->content);
	free(database);
}

const char *rs_database_trouble(const struct rs_database *database)
{
	return database->trouble;
}

static bool has_column(struct rs_row *row, const char *name)
{
	for (int i = 0; i < sqlite.column_count(row); i++)
		if (sqlite.column_name(row, i) && strcasecmp(sqlite.column_name(row, i), name) == 0)
			return true;
	return false;
}

/* Tables gain columns with each version, and only some are wanted. */
static int prepare(void *handle, const char *table, const char *const *columns, struct rs_row **out)
{
	struct rs_text sql = { 0 };
	struct rs_row *all = NULL;

	rs_text_add(&sql, "SELECT * FROM %s", table);
	int result = sqlite.prepare_v2(handle, sql.items, -1, &all, NULL);
	sql.count = 0;
	for (const char *const *column = columns; !result && *column; column++)
		rs_text_add(&sql, has_column(all, *column) ? "%s[%s]" : "%sNULL AS [%s]",
			    column == columns ? "SELECT " : ", ", *column);
	rs_text_add(&sql, " FROM %s NOT INDEXED", table);
	result = result ? result : sqlite.prepare_v2(handle, sql.items, -1, out, NULL);
	sqlite.finalize(all);
	RS_CLEAR(sql);
	return result;
}

bool rs_database_scan(struct rs_database *database, const char *table, const char *const *columns,
		      void (*visit)(void *context, struct rs_row *row), void *context)
{
	struct rs_row *row = NULL;
	int result = prepare(database->handle, table, columns, &row);

	if (result == RESULT_ERROR)
		return false;
	for (uint64_t rows = 0; row && rows <= database->bytes / LEAST_ROW_BYTES &&
				(result = sqlite.step(row)) == RESULT_ROW;
	     rows++)
		visit(context, row);
	if (result != RESULT_DONE && !database->trouble)
		database->trouble = "it is damaged";
	sqlite.finalize(row);
	return true;
}

int64_t rs_row_integer(struct rs_row *row, int column, int64_t if_null)
{
	return sqlite.column_type(row, column) == TYPE_NULL ? if_null
							    : sqlite.column_int64(row, column);
}

struct rs_slice rs_row_text(struct rs_row *row, int column)
{
	const char *text = sqlite.column_text(row, column);

	return (struct rs_slice){ text ? text : "",
				  text ? (size_t)sqlite.column_bytes(row, column) : 0 };
}
