/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef ANNEX_UVERBS_H
#define ANNEX_UVERBS_H

#include <rdma/ib_verbs.h>

bool annex_is_uverbs(struct file *filp);
struct file *annex_uverbs_fget(int fd);
struct ib_pd *annex_uverbs_pin_pd(struct ib_device *ibdev, struct file *uverbs, u32 handle,
				  u32 pdn);
void annex_uverbs_unpin_pd(struct ib_pd *pd);

#endif
