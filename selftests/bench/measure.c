// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "selftests/bench/measure.h"

void bench_failed(const char *what)
{
	err(1, "%s", what);
}

double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1e6 + time.tv_nsec / 1e3;
}

static int compare(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

double median(double *samples, size_t count)
{
	qsort(samples, count, sizeof(*samples), compare);
	return samples[count / 2];
}

void report(const char *device, const char *what, double value, double baseline, const char *unit,
	    enum goal goal, double target)
{
	double ratio = value / baseline;

	printf("%-5s %-52s %9.1f / %9.1f %-4s = %6.3f", device, what, value, baseline, unit, ratio);
	if (goal != FOR_INFORMATION)
		printf("  %s %.2f %s", goal == AT_LEAST ? ">=" : "<=", target,
		       (goal == AT_LEAST ? ratio >= target : ratio <= target) ? "met" : "MISSED");
	putchar('\n');
	fflush(stdout);
}
