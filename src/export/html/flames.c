/* The flame graph of the worst loss that has samples. */
#include "export/html/parts.h"
#include "export/prose/phrases.h"

/* Narrower frames could not be seen, and this bounds how many there are at each depth. */
#define LEAST_SHARE 0.005

enum {
	MOST_FRAMES = 1500
};

void rs_page_put_flames(struct rs_page *page)
{
	const struct rs_loss *loss = NULL;
	struct rs_json_writer *json = &page->json;
	struct rs_map numbers = { 0 };
	double total_ns = 0;

	RS_EACH(other, page->report->losses.losses)
		loss = !loss && rs_loss_is_fault(other) && other->delay.profile.nodes.count ? other
											    : loss;
	if (!loss) {
		rs_json_put_string(json, "flames", NULL);
		return;
	}
	RS_EACH(node, loss->delay.profile.nodes)
		total_ns += node->frame->caller ? 0 : node->ns[0];
	rs_json_begin_object(json, "flames");
	rs_json_put_string(json, "kind", rs_loss_kind_name(loss->kind));
	rs_json_begin_array(json, "frames");
	RS_EACH(node, loss->delay.profile.nodes) {
		const uint64_t *caller = rs_map_find(&numbers, (uintptr_t)node->frame->caller);
		if (node->ns[0] <= LEAST_SHARE * total_ns || numbers.count == MOST_FRAMES)
			continue;
		rs_json_begin_object(json, NULL);
		rs_json_put_int_if(json, "caller", caller, caller ? (int64_t)*caller : 0);
		rs_page_put_text(json, "name", rs_say_frame(node->frame).text, RS_NAME_BYTES);
		rs_json_put_double(json, "hit", round(node->ns[0]));
		rs_json_put_double(json, "spared", round(node->ns[1]));
		rs_json_put_bool(json, "isUsers", node->frame->is_users);
		rs_json_end_object(json);
		rs_map_number(&numbers, (uintptr_t)node->frame);
	}
	rs_json_end_array(json);
	rs_json_end_object(json);
	rs_map_fini(&numbers);
}
