#include "supervisor/preload.h"

#include <stdbool.h>
#include <string.h>

#include "base/text.h"

#define NAME "LD_PRELOAD"

static bool starts_with(const char *text, const char *start)
{
	return strncmp(text, start, strlen(start)) == 0;
}

static bool is_launcher(const char *word)
{
	const char *name = basename(word);

	return starts_with(name, "mpirun") || starts_with(name, "mpiexec") ||
	       strcmp(name, "orterun") == 0 || strcmp(name, "srun") == 0;
}

/* Open MPI's, then MPICH's and Intel MPI's. */
static bool is_variable_flag(const char *word)
{
	word += word[0] == '-' && word[1] == '-';
	return strcmp(word, "-x") == 0 || strcmp(word, "-genv") == 0 || strcmp(word, "-env") == 0;
}

/* Where the value begins in a word that follows a launcher, or NULL. */
static const char *value_for_launcher(const char *const *word)
{
	if (is_variable_flag(word[-1]))
		return starts_with(*word, NAME "=") ? *word + sizeof NAME : NULL;
	if (strcmp(word[-1], NAME) ==
	    0) /* which no launcher is called, so there is a word before */
		return is_variable_flag(word[-2]) && !strchr(word[-2], 'x') ? *word : NULL;
	if (!starts_with(*word, "--export=") && strcmp(word[-1], "--export") != 0)
		return NULL;
	for (const char *at = *word; (at = strstr(at, NAME "=")); at++)
		if (at == *word || at[-1] == ',' || at[-1] == '=')
			return at + sizeof NAME;
	return NULL;
}

rs_command rs_command_with_preload(const char *const *command, const char *interposer)
{
	rs_command copy = { 0 };
	bool follows_launcher = false, follows_env = false;

	for (const char *const *word = command; *word; word++) {
		const char *value = follows_launcher ? value_for_launcher(word) : NULL;
		struct rs_text text = { 0 };

		if (follows_env && starts_with(*word, NAME "="))
			value = *word + sizeof NAME;
		if (interposer && value && !starts_with(value, interposer))
			rs_text_add(&text, "%.*s%s:%s", (int)(value - *word), *word, interposer,
				    value);
		else
			rs_text_add(&text, "%s", *word);
		*RS_PUSH(copy) = rs_text_take(&text);
		follows_launcher |= is_launcher(*word);
		follows_env =
			strcmp(basename(*word), "env") == 0 || (follows_env && strchr(*word, '='));
	}
	*RS_PUSH(copy) = NULL;
	return copy;
}

void rs_command_fini(rs_command *command)
{
	RS_EACH(word, *command)
		free(*word);
	RS_CLEAR(*command);
}
