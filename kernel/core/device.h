/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef ANNEX_DEVICE_H
#define ANNEX_DEVICE_H

#include <linux/completion.h>
#include <linux/refcount.h>
#include <rdma/ib_verbs.h>

struct annex_device {
	struct ib_device *ibdev;
	/* Removal waits for these, so a user never waits for userspace. */
	refcount_t users;
	struct completion idle;
};

struct annex_device *annex_device_enter(u32 index);
void annex_device_leave(struct annex_device *device);

int annex_devices_init(void (*removed)(struct annex_device *device));
void annex_devices_exit(void);

#endif
