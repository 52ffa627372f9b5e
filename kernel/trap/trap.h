/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Trap subscription: what the rest of the module sees of it. */
#ifndef ANNEX_TRAP_H
#define ANNEX_TRAP_H

#include "core/device.h"

void annex_trap_add_device(struct annex_device *device);
void annex_trap_remove_device(struct annex_device *device);
int annex_trap_init(void);
void annex_trap_exit(void);

#endif
