// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The verbs that the MAD layer needs, and a context that the stock efa provider accepts. */
#include <linux/module.h>
#include <linux/slab.h>

#include "efa_context.h"
#include "fabric.h"
#include "test_compat.h"

struct fabric_device {
	struct ib_device ibdev;
	struct fabric_hca *hca;
};

struct fabric_ah {
	struct ib_ah ibah;
	struct rdma_ah_attr attr;
};

struct fabric_xrcd {
	struct ib_xrcd ibxrcd;
};

struct fabric_cq {
	struct ib_cq ibcq;
	struct ib_wc *ring;
	unsigned int added;
	unsigned int polled;
	bool armed;
};

static struct fabric_hca *hca_of(struct ib_device *ibdev)
{
	return container_of(ibdev, struct fabric_device, ibdev)->hca;
}

static bool carries_mads(const struct ib_qp *qp)
{
	return qp->qp_num <= 1;
}

void fabric_raise(struct fabric_hca *hca, enum ib_event_type type)
{
	struct ib_event event = { .event = type, .element.port_num = 1 };

	event.device = hca ? hca->ibdev : NULL;
	if (event.device)
		ib_dispatch_event(&event);
}

static void add_completion(struct ib_cq *ibcq, const struct ib_wc *wc)
{
	struct fabric_cq *cq = container_of(ibcq, struct fabric_cq, ibcq);

	if (WARN_ON(cq->added - cq->polled == 2 * RING_SIZE))
		return;
	cq->ring[cq->added++ % (2 * RING_SIZE)] = *wc;
	if (cq->armed) {
		cq->armed = false;
		ibcq->comp_handler(ibcq, ibcq->cq_context);
	}
}

void fabric_receive(struct fabric_hca *hca, const struct fabric_packet *packet)
{
	struct fabric_qp *qp = hca->qps[packet->qp];
	struct ib_wc wc = {
		.opcode = IB_WC_RECV,
		.byte_len = sizeof(struct ib_grh) + sizeof(packet->mad),
		.src_qp = packet->qp,
		.slid = packet->slid,
		.port_num = 1,
	};
	unsigned int index;

	if (!qp || qp->used == qp->posted)
		return;

	index = qp->used++ % RING_SIZE;
	memcpy(qp->receives[index].buffer + sizeof(struct ib_grh), &packet->mad,
	       sizeof(packet->mad));
	wc.wr_cqe = qp->receives[index].cqe;
	wc.qp = &qp->ibqp;
	add_completion(qp->ibqp.recv_cq, &wc);
}

static int post_send(struct ib_qp *qp, const struct ib_send_wr *wr, const struct ib_send_wr **bad)
{
	struct fabric_hca *hca = hca_of(qp->device);
	unsigned long flags;

	if (!carries_mads(qp))
		return -EOPNOTSUPP;
	spin_lock_irqsave(&fabric_lock, flags);
	for (; wr; wr = wr->next) {
		struct fabric_ah *ah = container_of(ud_wr(wr)->ah, struct fabric_ah, ibah);
		struct ib_wc wc = { .wr_cqe = wr->wr_cqe, .opcode = IB_WC_SEND, .qp = qp };
		struct fabric_packet packet = {
			.slid = be16_to_cpu(hca->port.info.lid),
			.dlid = rdma_ah_get_dlid(&ah->attr),
			.qp = qp->qp_num,
		};
		size_t filled = 0, size;
		int i;

		for (i = 0; i < wr->num_sge; i++, filled += size) {
			size = min_t(size_t, wr->sg_list[i].length, sizeof(packet.mad) - filled);
			memcpy((u8 *)&packet.mad + filled, (void *)(uintptr_t)wr->sg_list[i].addr,
			       size);
		}
		add_completion(qp->send_cq, &wc);
		fabric_send(hca, &packet);
	}
	spin_unlock_irqrestore(&fabric_lock, flags);
	return 0;
}

static int post_recv(struct ib_qp *ibqp, const struct ib_recv_wr *wr, const struct ib_recv_wr **bad)
{
	struct fabric_qp *qp = container_of(ibqp, struct fabric_qp, ibqp);
	unsigned long flags;

	if (!carries_mads(ibqp))
		return -EOPNOTSUPP;
	spin_lock_irqsave(&fabric_lock, flags);
	for (; wr && qp->posted - qp->used < RING_SIZE; wr = wr->next) {
		qp->receives[qp->posted % RING_SIZE].cqe = wr->wr_cqe;
		qp->receives[qp->posted++ % RING_SIZE].buffer =
			(void *)(uintptr_t)wr->sg_list->addr;
	}
	spin_unlock_irqrestore(&fabric_lock, flags);
	*bad = wr;
	return wr ? -ENOMEM : 0;
}

static int poll_cq(struct ib_cq *ibcq, int count, struct ib_wc *wc)
{
	struct fabric_cq *cq = container_of(ibcq, struct fabric_cq, ibcq);
	unsigned long flags;
	int i;

	spin_lock_irqsave(&fabric_lock, flags);
	for (i = 0; i < count && cq->polled != cq->added; i++)
		wc[i] = cq->ring[cq->polled++ % (2 * RING_SIZE)];
	spin_unlock_irqrestore(&fabric_lock, flags);
	return i;
}

static int arm_cq(struct ib_cq *ibcq, enum ib_cq_notify_flags how)
{
	struct fabric_cq *cq = container_of(ibcq, struct fabric_cq, ibcq);
	unsigned long flags;
	bool missed;

	spin_lock_irqsave(&fabric_lock, flags);
	cq->armed = true;
	missed = cq->polled != cq->added;
	spin_unlock_irqrestore(&fabric_lock, flags);
	return missed && how & IB_CQ_REPORT_MISSED_EVENTS;
}

static int create_cq(struct ib_cq *ibcq, const struct ib_cq_init_attr *attr, CREATE_CQ_TAIL)
{
	struct fabric_cq *cq = container_of(ibcq, struct fabric_cq, ibcq);

	if (ibcq->uobject)
		return -EOPNOTSUPP;
	cq->ring = kvcalloc(2 * RING_SIZE, sizeof(*cq->ring), GFP_KERNEL);
	return cq->ring ? 0 : -ENOMEM;
}

static int destroy_cq(struct ib_cq *ibcq, struct ib_udata *udata)
{
	kvfree(container_of(ibcq, struct fabric_cq, ibcq)->ring);
	return 0;
}

static void attach_qp(struct ib_qp *ibqp, struct fabric_qp *qp)
{
	spin_lock_irq(&fabric_lock);
	hca_of(ibqp->device)->qps[ibqp->qp_num] = qp;
	spin_unlock_irq(&fabric_lock);
}

static int create_qp(struct ib_qp *ibqp, struct ib_qp_init_attr *attr, struct ib_udata *udata)
{
	struct fabric_qp *qp = container_of(ibqp, struct fabric_qp, ibqp);

	static atomic_t last_number = ATOMIC_INIT(1);

	/* These carry nothing: they are there to be named, and to let IPoIB start. */
	if (attr->qp_type == IB_QPT_XRC_TGT || attr->qp_type == IB_QPT_UD) {
		ibqp->qp_num = atomic_inc_return(&last_number);
		return 0;
	}
	if (attr->qp_type != IB_QPT_SMI && attr->qp_type != IB_QPT_GSI)
		return -EOPNOTSUPP;
	qp->receives = kvcalloc(RING_SIZE, sizeof(*qp->receives), GFP_KERNEL);
	if (!qp->receives)
		return -ENOMEM;
	ibqp->qp_num = attr->qp_type == IB_QPT_GSI;
	attach_qp(ibqp, qp);
	return 0;
}

static int modify_qp(struct ib_qp *qp, struct ib_qp_attr *attr, int mask, struct ib_udata *udata)
{
	return 0;
}

static int destroy_qp(struct ib_qp *ibqp, struct ib_udata *udata)
{
	if (!carries_mads(ibqp))
		return 0;
	attach_qp(ibqp, NULL);
	kvfree(container_of(ibqp, struct fabric_qp, ibqp)->receives);
	return 0;
}

TEST_DEFINE_QP_OPS(fabric_qp, create_qp, destroy_qp);

static int create_ah(struct ib_ah *ah, struct rdma_ah_init_attr *init, struct ib_udata *udata)
{
	container_of(ah, struct fabric_ah, ibah)->attr = *init->ah_attr;
	return 0;
}

static int query_ah(struct ib_ah *ah, struct rdma_ah_attr *attr)
{
	*attr = container_of(ah, struct fabric_ah, ibah)->attr;
	attr->grh.sgid_attr = NULL;
	return 0;
}

static int destroy_ah(struct ib_ah *ah, u32 flags)
{
	return 0;
}

static int xrcd_needs_nothing(struct ib_xrcd *xrcd, struct ib_udata *udata)
{
	return 0;
}

/* The core lets no kernel client near a device that lacks these three. */
static struct ib_mr *get_dma_mr(struct ib_pd *pd, int access)
{
	return ERR_PTR(-EOPNOTSUPP);
}

static struct ib_mr *reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 iova, int access,
				 REG_USER_MR_TAIL)
{
	return ERR_PTR(-EOPNOTSUPP);
}

static int dereg_mr(struct ib_mr *mr, struct ib_udata *udata)
{
	return -EOPNOTSUPP;
}

static int process_mad(struct ib_device *ibdev, int mad_flags, TEST_PORT port,
		       const struct ib_wc *wc, const struct ib_grh *grh, const struct ib_mad *in,
		       struct ib_mad *out, size_t *out_size, u16 *pkey_index)
{
	unsigned long flags;
	bool answered;

	if (in->mad_hdr.mgmt_class != IB_MGMT_CLASS_SUBN_LID_ROUTED &&
	    in->mad_hdr.mgmt_class != IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE)
		return IB_MAD_RESULT_SUCCESS;

	*out = *in;
	spin_lock_irqsave(&fabric_lock, flags);
	answered = fabric_answer_smp(hca_of(ibdev), 1, (struct ib_smp *)out);
	spin_unlock_irqrestore(&fabric_lock, flags);
	return IB_MAD_RESULT_SUCCESS | (answered ? IB_MAD_RESULT_REPLY : 0);
}

static int query_device(struct ib_device *ibdev, struct ib_device_attr *attr,
			struct ib_udata *udata)
{
	*attr = (struct ib_device_attr){
		.kernel_cap_flags = IBK_LOCAL_DMA_LKEY,
		.max_qp = 2,
		.max_cqe = 2 * RING_SIZE,
		.max_pkeys = NR_PKEYS,
	};
	return 0;
}

static int query_port(struct ib_device *ibdev, TEST_PORT number, struct ib_port_attr *attr)
{
	struct fabric_port *port = &hca_of(ibdev)->port;

	spin_lock_irq(&fabric_lock);
	*attr = (struct ib_port_attr){
		.state = port_state(port),
		.phys_state = port->info.portphysstate_linkdown >> 4,
		.lid = be16_to_cpu(port->info.lid),
		.sm_lid = be16_to_cpu(port->info.sm_lid),
		.port_cap_flags = be32_to_cpu(port->info.cap_mask),
		.max_mtu = IB_MTU_2048,
		.active_mtu = IB_MTU_2048,
		.active_width = IB_WIDTH_4X,
		.active_speed = IB_SPEED_SDR,
		.gid_tbl_len = 1,
		.pkey_tbl_len = NR_PKEYS,
	};
	spin_unlock_irq(&fabric_lock);
	return 0;
}

static int modify_port(struct ib_device *ibdev, TEST_PORT number, int mask,
		       struct ib_port_modify *change)
{
	struct fabric_port *port = &hca_of(ibdev)->port;

	spin_lock_irq(&fabric_lock);
	port->info.cap_mask |= cpu_to_be32(change->set_port_cap_mask);
	port->info.cap_mask &= ~cpu_to_be32(change->clr_port_cap_mask);
	if (port_state(port) == IB_PORT_ACTIVE)
		fabric_send_trap(port, TRAP_CAPABILITY_CHANGE);
	spin_unlock_irq(&fabric_lock);
	return 0;
}

static int query_gid(struct ib_device *ibdev, TEST_PORT number, int index, union ib_gid *gid)
{
	gid->global.subnet_prefix = hca_of(ibdev)->port.info.gid_prefix;
	gid->global.interface_id = cpu_to_be64(hca_of(ibdev)->port.guid);
	return 0;
}

static int query_pkey(struct ib_device *ibdev, TEST_PORT number, u16 index, u16 *pkey)
{
	*pkey = be16_to_cpu(hca_of(ibdev)->port.pkeys[index % NR_PKEYS]);
	return 0;
}

static int port_immutable(struct ib_device *ibdev, TEST_PORT number,
			  struct ib_port_immutable *fixed)
{
	*fixed = (struct ib_port_immutable){
		.pkey_tbl_len = NR_PKEYS,
		.gid_tbl_len = 1,
		.core_cap_flags = RDMA_CORE_PORT_IBA_IB,
		.max_mad_size = IB_MGMT_MAD_SIZE,
	};
	return 0;
}

static const struct ib_device_ops hca_ops = {
	.alloc_xrcd = xrcd_needs_nothing,
	.create_ah = create_ah,
	.create_cq = create_cq,
	.dealloc_xrcd = xrcd_needs_nothing,
	.dereg_mr = dereg_mr,
	.destroy_ah = destroy_ah,
	.destroy_cq = destroy_cq,
	.get_dma_mr = get_dma_mr,
	.get_port_immutable = port_immutable,
	.modify_port = modify_port,
	.modify_qp = modify_qp,
	.poll_cq = poll_cq,
	.post_recv = post_recv,
	.post_send = post_send,
	.process_mad = process_mad,
	.query_ah = query_ah,
	.query_device = query_device,
	.query_gid = query_gid,
	.query_pkey = query_pkey,
	.query_port = query_port,
	.reg_user_mr = reg_user_mr,
	.req_notify_cq = arm_cq,
	INIT_RDMA_OBJ_SIZE(ib_ah, fabric_ah, ibah),
	INIT_RDMA_OBJ_SIZE(ib_cq, fabric_cq, ibcq),
	TEST_QP_OPS(fabric_qp, create_qp, destroy_qp),
	INIT_RDMA_OBJ_SIZE(ib_xrcd, fabric_xrcd, ibxrcd),
};

static void set_device(struct fabric_hca *hca, struct ib_device *ibdev)
{
	spin_lock_irq(&fabric_lock);
	hca->ibdev = ibdev;
	spin_unlock_irq(&fabric_lock);
}

int fabric_add_hca(struct fabric_hca *hca)
{
	struct fabric_device *device = ib_alloc_device(fabric_device, ibdev);
	char name[16];
	int ret;

	if (!device)
		return -ENOMEM;

	device->hca = hca;
	device->ibdev.node_type = RDMA_NODE_IB_CA;
	device->ibdev.node_guid = cpu_to_be64(hca->port.guid);
	device->ibdev.phys_port_cnt = 1;
	device->ibdev.num_comp_vectors = 1;
	ib_set_device_ops(&device->ibdev, &efa_context_ops);
	ib_set_device_ops(&device->ibdev, &hca_ops);
	test_allow_user_verbs(&device->ibdev);
	snprintf(name, sizeof(name), "hca%d", (int)(hca - fabric_hcas));
	ret = ib_register_device(&device->ibdev, name, NULL);
	if (ret) {
		ib_dealloc_device(&device->ibdev);
		return ret;
	}

	set_device(hca, &device->ibdev);
	spin_lock_irq(&fabric_lock);
	fabric_set_link(hca, true);
	spin_unlock_irq(&fabric_lock);
	return 0;
}

/* The link outlasts the clients, so that they can take their leave of the SA. */
void fabric_remove_hca(struct fabric_hca *hca)
{
	struct ib_device *ibdev = hca->ibdev;

	set_device(hca, NULL);
	ib_unregister_device(ibdev);
	spin_lock_irq(&fabric_lock);
	fabric_set_link(hca, false);
	spin_unlock_irq(&fabric_lock);
	ib_dealloc_device(ibdev);
}
