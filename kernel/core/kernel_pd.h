/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef ANNEX_KERNEL_PD_H
#define ANNEX_KERNEL_PD_H

#include <rdma/ib_verbs.h>

/* A PD of the module's own. A reference lets its holder see that the PD has gone. */
struct annex_kernel_pd {
	struct kref ref;
	/* NULL once it is deallocated. */
	struct ib_pd *ibpd;
};

struct annex_kernel_pd *annex_kernel_pd_alloc(struct ib_device *ibdev);
void annex_kernel_pd_dealloc(struct annex_kernel_pd *pd);
void annex_kernel_pd_put(struct annex_kernel_pd *pd);

#endif
