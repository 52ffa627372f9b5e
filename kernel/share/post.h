/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef ANNEX_SHARE_POST_H
#define ANNEX_SHARE_POST_H

#include "core/ioctl.h"

int annex_share_post(struct annex_call *call);

#endif
