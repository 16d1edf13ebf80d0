/* label.h - how groups and call sites are named to people. The text is raw: escape it to print. */
#ifndef RS_MODEL_LABEL_H
#define RS_MODEL_LABEL_H

#include "base/text.h"
#include "format/path.h"
#include "model/model.h"

/* Its description, or else its name, and its members if all are known. It reads every member. */
struct rs_phrase rs_group_make_label(const struct rs_group *group);
/* Makes a label that is NULL the value, and one that differs from it "mixed". */
void rs_label_merge(const char **label, const char *value);
/* The end of a site, without the folders: "train.py:88". NULL for NULL. */
const char *rs_site_label(const char *site);
/* The framework's function that a site may end with, as in "train.py:88 via lightning.fit"; or
 * NULL. */
const char *rs_site_via(const char *site);
/* Without that; empty for NULL. */
struct rs_path rs_site_line(const char *site);

#endif
