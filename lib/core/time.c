// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Timeouts and deadlines, in milliseconds. In both, -1 means no limit and 0 means no waiting. */
#include <time.h>

#include "core.h"

/* Reads CLOCK_MONOTONIC. */
int64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000LL + now.tv_nsec / 1000000;
}

/* Returns a deadline for time_left(). Any negative timeout means no limit. */
int64_t deadline_after(int timeout_ms)
{
	if (timeout_ms < 0)
		return -1;
	if (!timeout_ms)
		return 0;
	return now_ms() + timeout_ms;
}

/* Returns a timeout for poll(), which is 0 once @deadline has passed. */
int time_left(int64_t deadline)
{
	int64_t left;

	if (deadline <= 0)
		return deadline;
	left = deadline - now_ms();
	return left > 0 ? left : 0;
}
