/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef ANNEX_SHARE_QUEUE_H
#define ANNEX_SHARE_QUEUE_H

#include <linux/types.h>

/* A send queue, a receive queue, or an SRQ. */
struct share_queue {
	struct share_cq *cq;
	u32 owner;
	u32 depth;
	u32 max_sge;
	bool is_srq;
	/* Covered by the CQ's lock. */
	bool shut;
	u32 nr_posted;
	struct list_head posted;
};

#endif
