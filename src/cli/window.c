#include "cli/window.h"

#include <ctype.h>
#include <errno.h>

#include "format/gpu_window.h"
#include "format/members.h"

enum {
	FROM,
	TO,
	STEPS,
	RANKS,
	ATTEMPT
};

enum {
	MOST_RANKS = 1 << 24
};

static bool parse_moment(const char *text, struct rs_moment *moment)
{
	static const struct {
		const char *name;
		double ns;
	} units[] = { { "ns", 1 },   { "us", 1e3 },   { "ms", 1e6 },  { "s", 1e9 },
		      { "m", 6e10 }, { "min", 6e10 }, { "h", 3600e9 } };
	const char *digits = text + (*text == '-');
	char *unit;
	double number = strtod(digits, &unit);

	if (unit == digits || strspn(digits, "0123456789.") != (size_t)(unit - digits))
		return false;
	*moment = (struct rs_moment){ .is_set = true, .is_from_end = *text == '-' };
	for (size_t i = 0; i < RS_COUNT_OF(units); i++) {
		if (strcmp(unit, units[i].name) == 0) {
			moment->ns = (uint64_t)RS_MIN(number * units[i].ns + 0.5, 0x1p63);
			return true;
		}
	}
	return !*unit && number == 0;
}

/* Moves *text past the number. */
static bool take_number(const char **text, uint64_t *number)
{
	char *end;

	if (!isdigit((unsigned char)**text))
		return false;
	errno = 0;
	*number = strtoull(*text, &end, 10);
	*text = end;
	return !errno;
}

static bool parse_steps(const char *text, struct rs_window *window)
{
	window->has_steps = true;
	return rs_parse_steps(text, &window->first_step, &window->last_step);
}

int rs_cli_parse_attempt(const struct rs_verb *verb, const char *value, int32_t *attempt)
{
	const char *rest = value;
	uint64_t number;

	if (!value)
		return 0;
	if (!take_number(&rest, &number) || *rest || number > INT32_MAX)
		return rs_cli_misuse(verb, "--attempt takes a number from 0, not '%s'", value);
	*attempt = (int32_t)number;
	return 0;
}

int rs_cli_parse_window(const struct rs_verb *verb, const char *const *values,
			struct rs_window *window)
{
	for (int i = FROM; i <= TO; i++)
		if (values[i] && !parse_moment(values[i], i == FROM ? &window->from : &window->to))
			return rs_cli_misuse(
				verb,
				"--%s takes a time in ns, us, ms, s, min or h, such as "
				"1.5s or -2min, not '%s'",
				i == FROM ? "from" : "to", values[i]);
	if (values[STEPS] && !parse_steps(values[STEPS], window))
		return rs_cli_misuse(verb,
				     "--steps takes a range such as 10-19, 10- or 10, not '%s'",
				     values[STEPS]);
	if (rs_cli_parse_attempt(verb, values[ATTEMPT], &window->attempt))
		return RS_EXIT_USAGE;
	window->rank_count = values[RANKS] ? rs_members_read(values[RANKS], NULL, 0) : 0;
	if (values[RANKS] && (!window->rank_count || window->rank_count > MOST_RANKS))
		return rs_cli_misuse(verb, "--ranks takes a list such as 0-7,16, not '%s'",
				     values[RANKS]);
	int32_t *ranks = RS_NEW(int32_t, window->rank_count);
	if (values[RANKS])
		rs_members_read(values[RANKS], ranks, window->rank_count);
	window->ranks = ranks;
	return 0;
}

/* A job cut short in the middle would look stuck, so only the choice of attempt comes first. */
int rs_cli_narrow(const struct rs_window *window, struct rs_model *model,
		  struct rs_diagnosis *diagnosis, struct rs_error *error)
{
	struct rs_window whole = { .attempt = window->attempt };
	int err = diagnosis && window->attempt >= 0 ? rs_window_apply(&whole, model, error) : 0;

	if (err)
		return err;
	if (diagnosis)
		rs_diagnose(model, 0, diagnosis);
	err = rs_window_apply(window, model, error);
	if (err && diagnosis)
		rs_diagnosis_fini(diagnosis);
	return err;
}
