#include "format/python_files.h"

#include <string.h>

const char *rs_file_package(const char *path)
{
	const char *site = strstr(path, "/site-packages/");
	const char *folder = site ? site : strstr(path, "/dist-packages/");

	return folder ? strchr(folder + 1, '/') + 1 : NULL;
}

bool rs_file_is_users(const char *path)
{
	static const char *const others[] = { "/lib/python3",    "/lib64/python3",
					      "/ringside/site/", "/torchinductor_",
					      "<frozen ",        "<eval_with_key>" };

	if (!path || !*path || rs_file_package(path))
		return false;
	for (size_t i = 0; i < sizeof others / sizeof *others; i++)
		if (strstr(path, others[i]))
			return false;
	return !strstr(path, "/bin/") || strchr(strrchr(path, '/'), '.');
}
