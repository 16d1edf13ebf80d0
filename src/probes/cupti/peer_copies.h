/*
 * peer_copies.h - traces copies between GPUs for as long as that is safe. Before CUPTI 13.2, while
 * they are traced, a copy within a GPU and then a flush can make the next CUDA graph fault.
 */
#ifndef RS_CUPTI_PEER_COPIES_H
#define RS_CUPTI_PEER_COPIES_H

/* These two return CUPTI's result. */
int rs_peer_copies_watch_graphs(void *subscriber);
int rs_peer_copies_start(void);
void rs_peer_copies_stop(void);
/* From CUPTI's callback, which may hold CUPTI's locks, so none of this takes one. */
void rs_peer_copies_note_graph(void);

#endif
