/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What rdma-core 64 has and older headers lack. */
#ifndef TESTS_STAND_IN_H
#define TESTS_STAND_IN_H

#include "lib/preload/preload.h"

#undef ibv_reg_mr
#define ibv_reg_mr_ex stand_in_reg_mr_ex
#define ibv_reg_buf_mr stand_in_reg_buf_mr

#define MR_INIT_BUF (1 << 5)

struct ibv_mr *ibv_reg_mr_ex(struct ibv_pd *pd, struct mr_init_attr *attr) asm("ibv_reg_mr_ex");
struct ibv_mr *ibv_reg_buf_mr(struct ibv_pd *pd, void *buf, void *addr, size_t length,
			      int access) asm("ibv_reg_buf_mr");

#endif
