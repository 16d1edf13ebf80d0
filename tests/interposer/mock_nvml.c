/*
 * A stand-in for NVML, with the mock driver's GPUs. A test sets a reading by writing a number to
 * $RINGSIDE_SYSFS/gpuN/NAME, as that variable reaches the helper that loads this.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#pragma GCC visibility push(default)

enum {
	GPUS = 4,
	NOT_SUPPORTED = 3,
	TIMEOUT = 10,
};

static int gpus[GPUS] = { 0, 1, 2, 3 };

static unsigned reading(const int *gpu, const char *name, unsigned usual)
{
	char path[4096], text[32];

	snprintf(path, sizeof path, "%s/gpu%d/%s", getenv("RINGSIDE_SYSFS"), *gpu, name);
	FILE *file = fopen(path, "re");
	if (!file)
		return usual;
	unsigned value = fgets(text, sizeof text, file) ? (unsigned)strtoul(text, NULL, 0) : usual;
	fclose(file);
	return value;
}

int nvmlInit_v2(void)
{
	return 0;
}

int nvmlDeviceGetCount_v2(unsigned *count)
{
	*count = GPUS;
	return 0;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, int **gpu)
{
	*gpu = &gpus[index];
	return 0;
}

int nvmlDeviceGetPciInfo_v3(const int *gpu, unsigned *words)
{
	words[4] = words[6] = 0;
	words[5] = 0x1a + (unsigned)*gpu;
	return 0;
}

int nvmlDeviceGetClockInfo(const int *gpu, int clock, unsigned *mhz)
{
	sleep(reading(gpu, "hangs_for", 0));
	*mhz = reading(gpu, "mhz", 1980);
	return (int)reading(gpu, "error", 0);
}

int nvmlDeviceGetCurrentClocksEventReasons(const int *gpu, uint64_t *reasons)
{
	*reasons = reading(gpu, "reasons", 0);
	return 0;
}

int nvmlDeviceGetTemperature(const int *gpu, int sensor, unsigned *celsius)
{
	*celsius = reading(gpu, "celsius", 60);
	return 0;
}

int nvmlEventSetCreate(void **set)
{
	*set = gpus;
	return 0;
}

int nvmlDeviceRegisterEvents(const int *gpu, uint64_t types, void *set)
{
	return types == 0x8 ? 0 : NOT_SUPPORTED;
}

int nvmlEventSetWait_v2(void *set, uint64_t *words, unsigned ms)
{
	static unsigned told[GPUS];

	for (int *gpu = gpus; gpu < gpus + GPUS; gpu++) {
		unsigned xid = reading(gpu, "xid", 0);
		if (xid == told[*gpu])
			continue;
		words[0] = (uintptr_t)gpu;
		words[2] = told[*gpu] = xid;
		return 0;
	}
	return TIMEOUT;
}
