/* poller.h - the thread that watches the queues of launch.h. It sleeps while they are empty. */
#ifndef RS_SHIM_POLLER_H
#define RS_SHIM_POLLER_H

/* Any thread, after adding to a queue. Enters the kernel only if the poller is asleep. */
void rs_shim_poller_wake(void);

#endif
