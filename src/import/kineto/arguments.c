/* What an event's arguments say of a call. */
#include "base/decimal.h"
#include "base/pool.h"
#include "base/text.h"
#include "format/layout.h"
#include "import/kineto/trace.h"
#include "import/torch_names.h"

void rs_kineto_account_init(struct rs_kineto_account *account)
{
	*account = (struct rs_kineto_account){
		.group = { .size = -1, .first = -1, .stride = -1 },
		.external_id = -1,
		.seq = -1,
		.elements_in = -1,
		.elements_out = -1,
		.first_elements = -1,
		.all_elements = -1,
		.named_rank = -1,
		.global_peer = -1,
		.first_scalar = -1,
	};
}

static int64_t number_below(struct rs_slice text, int64_t limit)
{
	int64_t number;

	return rs_decimal_parse(text, 0, &number) && number >= 0 && number < limit ? number : -1;
}

int32_t rs_kineto_small_number(struct rs_slice text)
{
	return (int32_t)number_below(text, RS_MOST_RANKS);
}

const char *rs_kineto_read_string(struct rs_kineto_trace *trace)
{
	struct rs_slice text = rs_json_text(trace->json);

	return text.length ? rs_pool_add(trace->input->model->strings, text.at, text.length) : NULL;
}

const char *rs_kineto_read_ranks(struct rs_kineto_trace *trace)
{
	struct rs_text list = { 0 };

	if (rs_json_peek(trace->json) != RS_JSON_ARRAY)
		return rs_kineto_read_string(trace);
	size_t count = 0;
	for (bool more = rs_json_array(trace->json); more && rs_json_item(trace->json);) {
		int32_t rank = rs_kineto_small_number(rs_json_text(trace->json));
		if (count++ < RS_MOST_RANKS)
			rs_text_add(&list, "%d,", rank);
	}
	const char *kept = rs_model_string(trace->input->model, list.items);
	free(rs_text_take(&list));
	return kept;
}

static int64_t sum_of(int64_t a, int64_t b)
{
	return a < 0 || b < 0 || a + b >= RS_KINETO_MOST_ELEMENTS ? -1 : a + b;
}

/* The number of elements in a shape or a list of shapes; -1 if that is unknown. */
static int64_t read_elements(struct rs_json_reader *json) // NOLINT(misc-no-recursion)
{
	int64_t product = 1, sum = 0;
	bool is_list = false;

	if (!rs_json_array(json))
		return -1;
	while (rs_json_item(json))
		if (rs_json_peek(json) == RS_JSON_ARRAY) {
			is_list = true;
			sum = sum_of(sum, read_elements(json));
		} else {
			int64_t extent = number_below(rs_json_text(json), RS_KINETO_MOST_ELEMENTS);
			if (product < 0 || extent < 0 ||
			    __builtin_mul_overflow(product, extent, &product) ||
			    product >= RS_KINETO_MOST_ELEMENTS)
				product = -1;
		}
	return is_list ? sum : product;
}

static void read_shapes(struct rs_json_reader *json, struct rs_kineto_account *account)
{
	bool is_first = true;

	for (bool more = rs_json_array(json); more && rs_json_item(json); is_first = false) {
		int64_t elements = read_elements(json);
		account->first_elements = is_first ? elements : account->first_elements;
		account->all_elements = sum_of(is_first ? 0 : account->all_elements, elements);
	}
}

/* Reads an array's first item. If this returns true, the caller must leave the array. */
static bool enter_first_item(struct rs_json_reader *json, struct rs_slice *text)
{
	if (!rs_json_array(json) || !rs_json_item(json))
		return false;
	*text = rs_json_text(json);
	return true;
}

static void read_first_type(struct rs_json_reader *json, struct rs_kineto_account *account)
{
	struct rs_slice type;

	if (!enter_first_item(json, &type))
		return;
	account->dtype = account->dtype ? account->dtype : (uint8_t)rs_dtype_of_torch_name(type);
	rs_json_leave(json);
}

static void read_grid(struct rs_json_reader *json, struct rs_kineto_account *account)
{
	struct rs_slice width;

	if (!enter_first_item(json, &width))
		return;
	int64_t blocks = number_below(width, UINT8_MAX + 1);
	account->blocks = (uint8_t)RS_MAX(blocks, 0);
	rs_json_leave(json);
}

static void read_first_scalar(struct rs_json_reader *json, struct rs_kineto_account *account)
{
	for (bool more = rs_json_array(json); more && rs_json_item(json);) {
		struct rs_slice text = rs_json_text(json);
		if (text.length) {
			account->first_scalar = rs_kineto_small_number(text);
			rs_json_leave(json);
			return;
		}
	}
}

static bool read_of_group(struct rs_kineto_trace *trace, struct rs_slice key,
			  struct rs_kineto_group *group)
{
	if (rs_slice_is(key, "Process Group Name"))
		group->name = rs_kineto_read_string(trace);
	else if (rs_slice_is(key, "Process Group Description"))
		group->description = rs_kineto_read_string(trace);
	else if (rs_slice_is(key, "Process Group Ranks"))
		group->ranks = rs_kineto_read_ranks(trace);
	else if (rs_slice_is(key, "Group size"))
		group->size = rs_kineto_small_number(rs_json_text(trace->json));
	else if (rs_slice_is(key, "Global rank start"))
		group->first = rs_kineto_small_number(rs_json_text(trace->json));
	else if (rs_slice_is(key, "Global rank stride"))
		group->stride = rs_kineto_small_number(rs_json_text(trace->json));
	else
		return false;
	return true;
}

static bool read_of_tensors(struct rs_json_reader *json, struct rs_slice key,
			    struct rs_kineto_account *account)
{
	if (rs_slice_is(key, "In msg nelems"))
		account->elements_in = number_below(rs_json_text(json), RS_KINETO_MOST_ELEMENTS);
	else if (rs_slice_is(key, "Out msg nelems"))
		account->elements_out = number_below(rs_json_text(json), RS_KINETO_MOST_ELEMENTS);
	else if (rs_slice_is(key, "dtype"))
		account->dtype = (uint8_t)rs_dtype_of_torch_name(rs_json_text(json));
	else if (rs_slice_is(key, "Input Dims") || rs_slice_is(key, "Input dims"))
		read_shapes(json, account);
	else if (rs_slice_is(key, "Input type"))
		read_first_type(json, account);
	else
		return false;
	return true;
}

void rs_kineto_read_argument(struct rs_kineto_trace *trace, struct rs_slice key,
			     struct rs_kineto_account *account)
{
	struct rs_json_reader *json = trace->json;

	if (read_of_group(trace, key, &account->group) || read_of_tensors(json, key, account))
		return;
	if (rs_slice_is(key, "Collective name"))
		account->collective = rs_kineto_read_string(trace);
	else if (rs_slice_is(key, "name"))
		account->name = rs_kineto_read_string(trace);
	else if (rs_slice_is(key, "External id"))
		account->external_id = number_below(rs_json_text(json), INT64_MAX);
	else if (rs_slice_is(key, "Seq"))
		account->seq = number_below(rs_json_text(json), INT32_MAX);
	else if (rs_slice_is(key, "Rank"))
		account->named_rank = rs_kineto_small_number(rs_json_text(json));
	else if (rs_slice_is(key, "Src Rank") || rs_slice_is(key, "Dst Rank"))
		account->global_peer = rs_kineto_small_number(rs_json_text(json));
	else if (rs_slice_is(key, "Concrete Inputs"))
		read_first_scalar(json, account);
	else if (rs_slice_is(key, "grid"))
		read_grid(json, account);
	else if (rs_slice_is(key, "Call stack"))
		account->site = rs_kineto_site(trace->input->model, rs_json_text(json));
	else
		rs_json_skip(json);
}
