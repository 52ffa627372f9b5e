/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* How the CM and the SA client differ between kernel releases. */
#ifndef ANNEX_COMPAT_CM_H
#define ANNEX_COMPAT_CM_H

#include <rdma/ib_cm.h>

#include "probed.h"

#ifdef HAVE_UNSIGNED_PATH_COUNT
#define SA_PATH_COUNT unsigned int
#else
#define SA_PATH_COUNT int
#endif

#ifdef HAVE_SEND_CM_MRA
#define ANNEX_HAS_FULL_MRA true

static inline int annex_send_mra(struct ib_cm_id *cm, u8 timeout, bool delay, const void *data,
				 u8 length)
{
	return ib_send_cm_mra(cm, timeout | (delay ? IB_CM_MRA_FLAG_DELAY : 0), data, length);
}
#else
#define ANNEX_HAS_FULL_MRA false

static inline int annex_send_mra(struct ib_cm_id *cm, u8 timeout, bool delay, const void *data,
				 u8 length)
{
	return length ? -EOPNOTSUPP : ib_prepare_cm_mra(cm);
}
#endif

/* The MAD layer's flow control cannot be probed for. It came just after the MRA changed. */
#define ANNEX_CM_HAS_WINDOW (!ANNEX_HAS_FULL_MRA)

#endif
