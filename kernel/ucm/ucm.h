/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The ucm nodes: what the rest of the module sees of them. */
#ifndef ANNEX_UCM_H
#define ANNEX_UCM_H

#include "core/device.h"

void annex_ucm_add_device(struct annex_device *device);
void annex_ucm_remove_device(struct annex_device *device);
int annex_ucm_init(void);
void annex_ucm_exit(void);

#endif
