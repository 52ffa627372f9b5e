/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef ANNEX_PD_H
#define ANNEX_PD_H

#include "iomem/mr_pool.h"
#include "iomem/pd_life.h"
#include "iomem/private_qp.h"

/* What the module keeps for a caller's PD. */
struct annex_pd {
	/* These five are covered by the lock of the table. */
	struct hlist_node node;
	unsigned long users;
	struct list_head unused_node;
	unsigned long unused_since;
	/* Held while there are users. NULL for a PD of the module's own. */
	struct file *uverbs;

	/* Pinned while there are users, and otherwise not to be touched. */
	struct ib_pd *ibpd;
	struct annex_pd_life life;
	struct ib_device *ibdev;
	struct annex_account *account;
	struct annex_kernel_pd *home;
	struct annex_private_qp qp;
	struct annex_mr_pool pool;
};

/* Names a caller's PD: a user's by the first three, or else a group's. */
struct annex_pd_name {
	struct file *uverbs;
	u32 handle;
	u32 pdn;
	struct annex_kernel_pd *kernel;
};

struct annex_pd *annex_pd_get(struct ib_device *ibdev, const struct annex_pd_name *name,
			      const struct annex_private_qp_ops *ops,
			      struct annex_account *account);
void annex_pd_put(struct annex_pd *pd);

void annex_pds_sweep_soon(void);
void annex_pds_exit(void);

#endif
