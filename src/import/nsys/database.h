/*
 * database.h - the tables of an SQLite file that is not trusted. The system's library is found at
 * run time, so that Ringside builds without its header. One thread at a time.
 */
#ifndef RS_IMPORT_NSYS_DATABASE_H
#define RS_IMPORT_NSYS_DATABASE_H

#include "import/importer.h"

#define RS_SQLITE_REMEDY "install SQLite 3.31 or later (libsqlite3-0, or sqlite-libs)"

struct rs_database;
struct rs_row;

/* NULL if the system has no SQLite that will do. */
const char *rs_sqlite_version(void);

/* A compressed input is unpacked to a temporary file. The caller closes *out. */
int rs_database_open(const struct rs_input *input, struct rs_database **out,
		     struct rs_error *error);
void rs_database_close(struct rs_database *database);
/* Why some table could not be read to its end, or NULL. */
const char *rs_database_trouble(const struct rs_database *database);

/*
 * Visits each row of a table, and returns false if there is no such table. The columns end in NULL,
 * and are numbered from 0 in a row; one that the table lacks is null.
 */
bool rs_database_scan(struct rs_database *database, const char *table, const char *const *columns,
		      void (*visit)(void *context, struct rs_row *row), void *context);
int64_t rs_row_integer(struct rs_row *row, int column, int64_t if_null);
/* Lent during the visit; empty for null. */
struct rs_slice rs_row_text(struct rs_row *row, int column);

#endif
