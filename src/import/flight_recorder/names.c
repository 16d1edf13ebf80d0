/* PyTorch's names for operations, types and its own files. */
#include <ctype.h>

#include "base/pool.h"
#include "import/flight_recorder/dump.h"
#include "import/torch_names.h"

enum {
	LONGEST_TITLE = 128
};

static int32_t index_at(const char *text, char **end)
{
	long index = strtol(text, end, 10);

	return *end > text && index >= 0 && index < RS_MOST_RANKS ? (int32_t)index : -1;
}

struct rs_dump_title rs_dump_parse_title(struct rs_model *model, const char *title)
{
	struct rs_dump_title parsed = { .own_index = -1, .peer = -1 };
	const char *colon = strchr(title, ':'), *at = colon ? colon + 1 : title;
	char letters[LONGEST_TITLE] = "", *end;

	if (colon && colon > title)
		parsed.backend = rs_pool_add(model->strings, title, (size_t)(colon - title));
	for (size_t length = 0; *at && *at != ' '; at++)
		if (isalpha((unsigned char)*at) && length + 1 < sizeof letters)
			letters[length++] = (char)tolower((unsigned char)*at);
	parsed.kind = (uint8_t)rs_kind_of_torch_name(letters);
	parsed.ends_batch = strcmp(letters, "coalesced") == 0;
	parsed.is_sparse = strstr(letters, "sparse");
	if (rs_kind_is_p2p(parsed.kind)) {
		parsed.own_index = index_at(at, &end);
		if (strncmp(end, "->", 2) == 0 || strncmp(end, "<-", 2) == 0)
			parsed.peer = index_at(end + 2, &end);
	}
	return parsed;
}

unsigned rs_dump_parse_dtype(const char *name, uint8_t *dtype)
{
	*dtype = (uint8_t)rs_dtype_of_torch_name((struct rs_slice){ name, strlen(name) });
	if (*dtype)
		return rs_dtype_bytes(*dtype);
	if (strncmp(name, "Float8_", 7) == 0 || strncmp(name, "Float4_", 7) == 0)
		return 1;
	return strcmp(name, "UInt16") == 0 ? 2 : strcmp(name, "ComplexHalf") == 0 ? 4 : 0;
}

bool rs_dump_is_users_file(const char *filename)
{
	const char *slash = strrchr(filename, '/'), *name = slash ? slash + 1 : filename;
	const char *dot = strrchr(name, '.');
	/* With TORCH_NCCL_TRACE_CPP_STACK there are native frames too. */
	bool is_python = name[0] == '<' || (dot && strcmp(dot, ".py") == 0);

	return is_python && !strstr(filename, "/torch/") && strncmp(filename, "torch/", 6) != 0 &&
	       strcmp(name, "typing_extensions.py") != 0 && strcmp(name, "contextlib.py") != 0;
}
