// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Connects a QP by hand: a member gives the attributes of each state, as with ibv_modify_qp(). */
#include <linux/nsproxy.h>
#include <rdma/ib_cache.h>

#include "core/nexthop.h"
#include "share/member.h"
#include "share/modify.h"
#include "share/qp_state.h"

/* On success the caller destroys @to. */
static int import_address(struct ib_device *ibdev, struct rdma_ah_attr *to,
			  const struct ib_uverbs_ah_attr *from)
{
	const struct ib_gid_attr *source;
	u8 hop_limit = from->grh.hop_limit;
	union ib_gid dgid;
	int ret;

	if (!rdma_is_port_valid(ibdev, from->port_num) || from->sl > 15 || from->static_rate > 63 ||
	    from->grh.flow_label > IB_GRH_FLOWLABEL_MASK)
		return -EINVAL;

	to->type = rdma_ah_find_type(ibdev, from->port_num);
	rdma_ah_set_port_num(to, from->port_num);
	rdma_ah_set_sl(to, from->sl);
	rdma_ah_set_static_rate(to, from->static_rate);
	rdma_ah_set_dlid(to, from->dlid);
	rdma_ah_set_path_bits(to, from->src_path_bits);
	if (!from->is_global)
		return to->type == RDMA_AH_ATTR_TYPE_ROCE ? -EINVAL : 0;

	source = rdma_get_gid_attr(ibdev, from->port_num, from->grh.sgid_index);
	if (IS_ERR(source))
		return -EADDRNOTAVAIL;
	memcpy(dgid.raw, from->grh.dgid, sizeof(dgid.raw));
	if (to->type == RDMA_AH_ATTR_TYPE_ROCE) {
		ret = annex_next_hop(current->nsproxy->net_ns, source, &dgid, to->roce.dmac,
				     &hop_limit);
		if (ret) {
			rdma_put_gid_attr(source);
			return ret;
		}
	}
	rdma_move_grh_sgid_attr(to, &dgid, from->grh.flow_label, hop_limit, from->grh.traffic_class,
				source);
	return 0;
}

#define IF_GIVEN(bit, field) (from->qp_attr_mask & IB_QP_##bit ? from->field : 0)

static struct ib_qp_attr import_fields(const struct ib_uverbs_qp_attr *from)
{
	return (struct ib_qp_attr){
		.qp_state = from->qp_state,
		.qp_access_flags = IF_GIVEN(ACCESS_FLAGS, qp_access_flags),
		.pkey_index = IF_GIVEN(PKEY_INDEX, pkey_index),
		.port_num = IF_GIVEN(PORT, port_num),
		.path_mtu = IF_GIVEN(PATH_MTU, path_mtu),
		.dest_qp_num = IF_GIVEN(DEST_QPN, dest_qp_num),
		.rq_psn = IF_GIVEN(RQ_PSN, rq_psn),
		.sq_psn = IF_GIVEN(SQ_PSN, sq_psn),
		.max_dest_rd_atomic = IF_GIVEN(MAX_DEST_RD_ATOMIC, max_dest_rd_atomic),
		.max_rd_atomic = IF_GIVEN(MAX_QP_RD_ATOMIC, max_rd_atomic),
		.min_rnr_timer = IF_GIVEN(MIN_RNR_TIMER, min_rnr_timer),
		.timeout = IF_GIVEN(TIMEOUT, timeout),
		.retry_cnt = IF_GIVEN(RETRY_CNT, retry_cnt),
		.rnr_retry = IF_GIVEN(RNR_RETRY, rnr_retry),
	};
}

static int apply(struct share_qp *qp, struct ib_qp_attr *attr, int mask)
{
	int ret = -EINVAL;

	mutex_lock(&qp->state_lock);
	if (qp->state != IB_USHARE_CLOSED &&
	    ib_modify_qp_is_ok(qp->verbs_state, attr->qp_state, IB_QPT_RC, mask))
		ret = annex_share_move_qp(qp, attr, mask);
	if (!ret && attr->qp_state == IB_QPS_RTS)
		WRITE_ONCE(qp->state, IB_USHARE_READY);
	else if (!ret && attr->qp_state != IB_QPS_INIT)
		WRITE_ONCE(qp->state, IB_USHARE_CONNECTING);
	mutex_unlock(&qp->state_lock);
	wake_up_interruptible_all(&qp->object.wait);
	return ret;
}

static int modify(struct share_qp *qp, void *data)
{
	const struct ib_uverbs_qp_attr *from = data;
	struct ib_qp_attr attr = import_fields(from);
	int mask = from->qp_attr_mask, ret;

	if (qp->cm)
		return -EISCONN;
	if (from->qp_state == IB_QPS_ERR) {
		annex_share_close_qp(qp, 0);
		return 0;
	}
	if (from->qp_state < IB_QPS_INIT || from->qp_state > IB_QPS_RTS)
		return -EINVAL;

	if (mask & IB_QP_AV) {
		ret = import_address(qp->ibqp->device, &attr.ah_attr, &from->ah_attr);
		if (ret)
			return ret;
	}
	ret = apply(qp, &attr, mask);
	rdma_destroy_ah_attr(&attr.ah_attr);
	return ret;
}

/* Handles IB_USHARE_MODIFY_QP. A QP that rdma_cm has connected is refused with -EISCONN. */
int annex_share_modify_qp(struct annex_call *call)
{
	struct ib_ushare_modify_qp *args = annex_args(call);

	if (!(share_group_of(call)->limits.out_caps & IB_USHARE_CAP_MODIFY_QP) ||
	    args->attr.qp_attr_mask & ~SHARE_QP_ATTR_MASK)
		return -EOPNOTSUPP;
	if (args->reserved || !(args->attr.qp_attr_mask & IB_QP_STATE))
		return -EINVAL;
	return annex_share_control_qp(call, args->id, modify, &args->attr);
}
