/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * The old interface hands out pointers to IDs, and promises that one outlives
 * its events. So a device's lock is held from taking an event to counting it,
 * and while an ID is destroyed in the kernel, which withdraws the rest.
 */
#ifndef IBCM_INTERNAL_H
#define IBCM_INTERNAL_H

#include <errno.h>
#include <pthread.h>

#include <infiniband/annex.h>
#include <infiniband/cm.h>

struct device {
	struct ib_cm_device public;
	pthread_mutex_t lock;
	pthread_cond_t acknowledged;
};

/* Its address is the user data of the kernel's ID. */
struct id {
	struct ib_cm_id public;
	unsigned int open_events;
};

static inline int fail(int error)
{
	errno = error;
	return -1;
}

static inline struct device *device_of(struct ib_cm_device *device)
{
	return (struct device *)device;
}

static inline struct ibx_cm_id kernel_id(const struct ib_cm_id *id)
{
	return (struct ibx_cm_id){ id->device->fd, id->handle };
}

#endif
