/* spawn.h - starts a program that the job can neither see as its child nor be held up by. */
#ifndef RS_RECORDER_SPAWN_H
#define RS_RECORDER_SPAWN_H

/*
 * The program gets `fd` as its standard input and no other descriptor, and has all signals blocked.
 * Returns 0 or -errno. Costs the same however much memory the job has.
 */
int rs_spawn_detached(char *const *arguments, char *const *environment, int fd);

#endif
