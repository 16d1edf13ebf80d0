/* Another job's folder may be stalled. A thread stuck there would hold this command's exit. */
#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/process.h"
#include "import/import.h"
#include "store/finalize.h"

enum {
	PATIENCE_MS = 3000
};

void rs_import_collect_orphans(void)
{
	static pid_t child;
	int ends[2];

	if ((child > 0 && !waitpid(child, NULL, WNOHANG)) || !rs_has_orphans() ||
	    pipe2(ends, O_CLOEXEC))
		return;
	child = fork();
	if (!child) {
		rs_keep_only_descriptor(ends[1]);
		rs_finalize_orphans();
		_exit(0);
	}
	close(ends[1]);
	if (child > 0 && poll(&(struct pollfd){ .fd = ends[0] }, 1, PATIENCE_MS) > 0) {
		waitpid(child, NULL, 0);
		child = 0;
	}
	close(ends[0]);
}
