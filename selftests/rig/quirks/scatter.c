// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * With IBX_TEST_SCATTER set, a short receive is copied to its buffer by the CPU when it is
 * polled, as mlx5's provider does. The same variable as there turns that off. It handles one
 * such receive at a time.
 */
#include <stdlib.h>
#include <string.h>

#include "quirks.h"

#define SHORT 32

static struct ibv_context_ops providers;
static uint8_t payload[SHORT];
static void *destination;

static int post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	struct ibv_sge sge = { (uintptr_t)payload, SHORT, 0 };
	struct ibv_recv_wr diverted = { .wr_id = wr->wr_id, .sg_list = &sge, .num_sge = 1 };

	if (wr->num_sge != 1 || wr->sg_list->length > SHORT)
		return providers.post_recv(qp, wr, bad);

	destination = (void *)(uintptr_t)wr->sg_list->addr;
	sge.lkey = ibv_reg_mr(qp->pd, payload, SHORT, IBV_ACCESS_LOCAL_WRITE)->lkey;
	return providers.post_recv(qp, &diverted, bad);
}

static int poll_cq(struct ibv_cq *cq, int count, struct ibv_wc *wc)
{
	int polled = providers.poll_cq(cq, count, wc);

	if (polled > 0 && destination && wc->opcode == IBV_WC_RECV) {
		memcpy(destination, payload, wc->byte_len);
		destination = NULL;
	}
	return polled;
}

/* mlx5 reads its variable for each new QP. */
struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
	const char *wish = getenv("MLX5_SCATTER_TO_CQE");
	struct ibv_context_ops *ops = &pd->context->ops;

	if (getenv("IBX_TEST_SCATTER") && (!wish || strcmp(wish, "0")) && ops->poll_cq != poll_cq) {
		providers = *ops;
		ops->post_recv = post_recv;
		ops->poll_cq = poll_cq;
	}
	return REAL(ibv_create_qp)(pd, attr);
}
