/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef ANNEX_HOST_H
#define ANNEX_HOST_H

#include <linux/sysfs.h>

extern const struct attribute_group annex_host_group;

void annex_host_announce(void);

#endif
