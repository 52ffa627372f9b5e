/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Timing, and the table that the benchmarks print. */
#ifndef BENCH_MEASURE_H
#define BENCH_MEASURE_H

#include <stddef.h>

#include "selftests/rig/common/machine.h"

#define SAMPLES 9

enum goal {
	AT_LEAST,
	AT_MOST,
	FOR_INFORMATION
};

#define MUST(condition) ((condition) ? (void)0 : bench_failed(#condition))
__attribute__((noreturn)) void bench_failed(const char *what);

/* In microseconds. Where the guest's clock counts instructions, a thousand make one. */
double now(void);
double median(double *samples, size_t count);

/* Prints value / baseline, and whether that meets the goal. */
void report(const char *device, const char *what, double value, double baseline, const char *unit,
	    enum goal goal, double target);

#endif
