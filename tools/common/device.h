/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef TOOLS_DEVICE_H
#define TOOLS_DEVICE_H

#include <infiniband/verbs.h>

/* Fails with ENODEV if there is no such device. */
struct ibv_context *open_device_named(const char *name);

#endif
