/* Old recordings and other tools' files hold values that may be secrets. No output gets them. */
#include <string.h>

#include "format/secrets.h"
#include "model/join.h"

void rs_join_settings(struct rs_model *model)
{
	struct rs_map numbers = { 0 }, counts = { 0 };

	RS_EACH(rank, model->ranks)
		RS_EACH(fact, rank->settings) {
			if (!fact->key || !fact->value ||
			    rs_setting_is_public(fact->key, fact->value))
				continue;
			struct rs_concealed hash = rs_conceal(fact->value);
			uint64_t *number = rs_map_at(
				&numbers, rs_hash_mix((uintptr_t)fact->key,
						      rs_hash_bytes(hash.text, strlen(hash.text))));
			if (!*number)
				*number = ++*rs_map_at(&counts, (uintptr_t)fact->key);
			fact->value = *number == 1 ? rs_model_string(model, RS_HIDDEN_VALUE)
						   : rs_model_format(model, "(hidden, value %u)",
								     (unsigned)*number);
		}
	rs_map_fini(&numbers);
	rs_map_fini(&counts);
}
