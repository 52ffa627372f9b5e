/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef ANNEX_PD_H
#define ANNEX_PD_H

#include "core/kernel_pd.h"

struct annex_soft_driver;

/* A caller's PD, for as long as a region is in it. */
struct annex_pd {
	/* These two are covered by the lock of the table. */
	struct hlist_node node;
	unsigned long users;

	struct ib_pd *ibpd;
	/* NULL for a PD of the module's own. */
	struct file *uverbs;
	const struct annex_soft_driver *driver;

	/* Covers the rest. */
	struct mutex qp_lock;
	struct ib_cq *cq;
	struct ib_qp *qp;
	wait_queue_head_t completion_wait;
	bool qp_proven;
	bool qp_broken;
	void *connection;
};

struct annex_pd *annex_pd_get(struct ib_device *ibdev, struct file *uverbs, u32 handle, u32 pdn);
struct annex_pd *annex_pd_get_kernel(struct ib_device *ibdev, struct annex_kernel_pd *kernel);
void annex_pd_put(struct annex_pd *pd);

int annex_pd_lock_qp(struct annex_pd *pd);
int annex_pd_register(struct annex_pd *pd, struct ib_mr *mr, int access);
void annex_pd_unlock_qp(struct annex_pd *pd);

#endif
