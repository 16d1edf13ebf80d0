/* warn.h - tells the user of each kind of trouble once, on standard error and in the recording. */
#ifndef RS_RECORDER_WARN_H
#define RS_RECORDER_WARN_H

enum rs_trouble {
	RS_TROUBLE_STORAGE,
	RS_TROUBLE_SETTING,
	RS_TROUBLE_KERNEL_EVENTS,
	RS_TROUBLE_NEXT_PLUGIN,
	RS_TROUBLE_DEVICE,
	RS_TROUBLE_DEVICE_TRACKS,
	RS_TROUBLE_TORCH,
	RS_TROUBLE_GPU,
	RS_TROUBLE_GPU_TAIL,
	RS_TROUBLE_TORCH_PROFILER,
	RS_TROUBLE_PEER_COPIES,
	RS_TROUBLE_STACKS,
	RS_TROUBLE_COUNT
};

/* Any thread. Not for the hot path. */
void rs_warn(enum rs_trouble trouble, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

#endif
