// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* rxe: deregistration waits for every user of the MR, so it is the fence. */
#include <linux/slab.h>
#include <rdma/ib_cache.h>

#include "iomem/softmr.h"

#define PORT 1
/* rxe keeps a table of 16 bytes a page in one kmalloc, and WARNs if that is too large. */
#define MAX_PAGES (KMALLOC_MAX_SIZE / 16)

static const struct ib_gid_attr *any_gid(struct ib_device *ibdev)
{
	const struct ib_gid_attr *gid = ERR_PTR(-ENOENT);
	int i;

	for (i = 0; IS_ERR(gid) && i < ib_port_immutable_read(ibdev, PORT)->gid_tbl_len; i++)
		gid = rdma_get_gid_attr(ibdev, PORT, i);
	return gid;
}

static int move_to(struct ib_qp *qp, struct ib_qp_attr *attr, enum ib_qp_state state, int mask)
{
	attr->qp_state = state;
	return ib_modify_qp(qp, attr, IB_QP_STATE | mask);
}

/* Registration sends no packet, so the QP needs no peer. It has a null one and grants nothing. */
static int rxe_connect(struct annex_pd *pd)
{
	const struct ib_gid_attr *gid = any_gid(pd->ibpd->device);
	struct ib_qp_attr attr = {
		.port_num = PORT,
		.path_mtu = IB_MTU_256,
		.dest_qp_num = pd->qp->qp_num,
		.ah_attr.type = RDMA_AH_ATTR_TYPE_ROCE,
	};
	union ib_gid nobody = {};
	int ret;

	if (IS_ERR(gid))
		return -ENETDOWN;

	rdma_ah_set_port_num(&attr.ah_attr, PORT);
	rdma_move_grh_sgid_attr(&attr.ah_attr, &nobody, 0, 1, 0, gid);

	ret = move_to(pd->qp, &attr, IB_QPS_INIT,
		      IB_QP_PKEY_INDEX | IB_QP_PORT | IB_QP_ACCESS_FLAGS);
	if (!ret)
		ret = move_to(pd->qp, &attr, IB_QPS_RTR,
			      IB_QP_AV | IB_QP_PATH_MTU | IB_QP_DEST_QPN | IB_QP_RQ_PSN |
				      IB_QP_MAX_DEST_RD_ATOMIC | IB_QP_MIN_RNR_TIMER);
	if (!ret)
		ret = move_to(pd->qp, &attr, IB_QPS_RTS,
			      IB_QP_TIMEOUT | IB_QP_RETRY_CNT | IB_QP_RNR_RETRY | IB_QP_SQ_PSN |
				      IB_QP_MAX_QP_RD_ATOMIC);
	rdma_destroy_ah_attr(&attr.ah_attr);
	return ret && ret != -ENOMEM ? -ENETDOWN : ret;
}

static void rxe_fence(struct annex_soft_mr *soft)
{
	/* It fails only for an MR with windows, and we grant none. */
	WARN_ON_ONCE(ib_dereg_mr(soft->mr));
}

const struct annex_soft_driver annex_rxe_driver = {
	.caps = IB_ANNEX_CAP_FENCED | IB_ANNEX_CAP_ATOMIC | IB_ANNEX_CAP_IOVA,
	.max_length = (u64)MAX_PAGES << PAGE_SHIFT,
	.max_runs = MAX_PAGES,
	.sized_in_pages = true,
	/* Giving up would let the MR become valid with nobody to fence it. */
	.completion_timeout = MAX_SCHEDULE_TIMEOUT,
	.connect = rxe_connect,
	.fence = rxe_fence,
};
