/* How many forks lie behind this process, so that what it inherited can be told from its own. */
#include "recorder/recorder.h"

static unsigned forks;

unsigned rs_recorder_forks(void)
{
	return forks;
}

void rs_recorder_count_fork(void)
{
	forks++;
}
