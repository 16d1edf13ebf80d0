/* cupti_places.h - which CUPTI serves --gpu. The recorder and doctor must agree on it. */
#ifndef RS_FORMAT_CUPTI_PLACES_H
#define RS_FORMAT_CUPTI_PLACES_H

#include <stdbool.h>
#include <stdint.h>

/* For a job that brings none. */
#define RS_CUPTI_PLACES                                                                            \
	"libcupti.so.13", "libcupti.so.12", "/usr/local/cuda/lib64/libcupti.so",                   \
		"/usr/local/cuda/extras/CUPTI/lib64/libcupti.so"

/* CUDA 12 numbers its versions from 18, and CUDA 13 from 130000. */
static inline bool rs_cupti_is_known(uint64_t version)
{
	return version >= 18 && version < 140000;
}

#endif
