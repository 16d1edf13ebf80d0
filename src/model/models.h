/* models.h - a job as one model, or as the windows of a long one in turn. */
#ifndef RS_MODEL_MODELS_H
#define RS_MODEL_MODELS_H

#include "model/model.h"

struct rs_models {
	/* Lends the next until it is called again; NULL after the last. All have the same ranks. */
	const struct rs_model *(*next)(struct rs_models *models);
	const struct rs_model *only;
};

static inline const struct rs_model *rs_take_only_model(struct rs_models *models)
{
	const struct rs_model *model = models->only;

	models->only = NULL;
	return model;
}

#define RS_ONE_MODEL(model) (&(struct rs_models){ rs_take_only_model, model })

#endif
