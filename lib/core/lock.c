// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* One lock for the library's few globals. It is never held over a call that blocks. */
#include <pthread.h>

#include "core.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* The lock is not recursive, and fork() takes it too. */
void library_lock(void)
{
	pthread_mutex_lock(&lock);
}

void library_unlock(void)
{
	pthread_mutex_unlock(&lock);
}
