/* order.h - from Inspector's numbers and times to the model's. */
#ifndef RS_IMPORT_INSPECTOR_ORDER_H
#define RS_IMPORT_INSPECTOR_ORDER_H

#include "model/model.h"

/* Takes operations as their records give them, in the order of the log. */
void rs_inspector_order(struct rs_model *model, struct rs_rank *const *ranks, size_t count);

#endif
