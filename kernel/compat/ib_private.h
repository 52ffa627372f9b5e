/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Every use of what ib_core regards as its own. ib_private.c gives the fact behind each. */
#ifndef ANNEX_IB_PRIVATE_H
#define ANNEX_IB_PRIVATE_H

#include <rdma/ib_verbs.h>

bool annex_is_uverbs(struct file *filp);
struct file *annex_uverbs_fget(int fd);

struct ib_pd *annex_pin_user_pd(struct ib_device *ibdev, struct file *uverbs, u32 handle, u32 pdn);
void annex_pin_pd(struct ib_pd *pd);
void annex_unpin_pd(struct ib_pd *pd);

struct ib_uobject *annex_user_pd_witness_get(struct ib_pd *pd);
bool annex_witness_is_of(const struct ib_uobject *witness, const struct ib_pd *pd);
bool annex_witness_is_alive(const struct ib_uobject *witness);
void annex_witness_put(struct ib_uobject *witness);

int annex_pd_drop_dma_mr(struct ib_pd *pd);

void annex_rxe_mr_lend(struct ib_mr *mr, struct ib_pd *pd);
void annex_siw_qp_move(struct ib_qp *qp, struct ib_pd *home);

struct ib_qp *annex_qp_find(struct ib_device *ibdev, u32 qp_num);
bool annex_qp_is_users(struct ib_qp *qp);
bool annex_qp_made_by_current(struct ib_qp *qp);
void annex_qp_put(struct ib_qp *qp);

#endif
