/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Shared groups: what the rest of the module sees of them. */
#ifndef ANNEX_SHARE_H
#define ANNEX_SHARE_H

#include "core/device.h"
#include "core/ioctl.h"

int annex_share_query_device(struct annex_call *call);
int annex_share_open_group(struct annex_call *call);
int annex_share_next(struct annex_call *call);

bool annex_share_owns_qp(struct file *filp, struct ib_qp *qp);
void annex_share_remove_device(struct annex_device *device);

#endif
