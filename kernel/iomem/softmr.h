/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef ANNEX_SOFTMR_H
#define ANNEX_SOFTMR_H

#include "core/ioctl.h"
#include "iomem/iomem.h"
#include "iomem/pagemap.h"
#include "iomem/pd.h"
#include "iomem/region.h"

struct annex_soft_mr {
	struct annex_region region;
	const struct annex_soft_driver *driver;
	/* Valid only during the ioctl. */
	struct ib_annex_reg_mr *request;
	struct file *uverbs;
	struct annex_kernel_pd *kernel_pd;

	struct annex_pd *pd;
	struct rdma_cgroup *cgroup;
	struct annex_pagemap_set pagemaps;
	struct ib_mr *mr;
	/* For siw: how many references the RAM pages have when it holds none. */
	unsigned long idle_page_refs;
};

/* What differs between rxe and siw. */
struct annex_soft_driver {
	u64 caps;
	u64 max_length;
	u32 max_runs;
	/* Whether ib_alloc_mr() counts pages, rather than runs. */
	bool sized_in_pages;
	long completion_timeout;

	/* Bring pd->qp to RTS, and undo that. */
	int (*connect)(struct annex_pd *pd);
	void (*disconnect)(struct annex_pd *pd);
	/* Optional: called before the MR can be used. */
	void (*prepare)(struct annex_soft_mr *soft);
	/* Deregisters soft->mr. */
	void (*fence)(struct annex_soft_mr *soft);
};

extern const struct annex_soft_driver annex_rxe_driver;
extern const struct annex_soft_driver annex_siw_driver;

const struct annex_soft_driver *annex_soft_driver_of(struct ib_device *ibdev);
int annex_reg_mr(struct annex_call *call);
struct annex_region *annex_reg_kernel_mr(struct annex_kernel_mr *mr);

#endif
