// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* XRC SRQs. One's number is its process's, and an index. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "layer.h"
#include "selftests/rig/common/machine.h"
#include "tools/common/device.h"

#define INDEX_BITS 12
#define MAX_SRQS (1 << INDEX_BITS)
#define HEADER_SIZE offsetof(struct parcel, data)
#define NEEDED_MASK                                                               \
	(IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD | IBV_SRQ_INIT_ATTR_XRCD | \
	 IBV_SRQ_INIT_ATTR_CQ)

static struct xrc_srq {
	struct ibv_srq *srq;
	struct domain *domain;
	struct ibv_cq *cq;
	/* Made for the first message, and anew after one has failed. */
	struct ibv_qp *feeder;
	/* It outlasts a feeder that has failed. */
	atomic_uint feeder_qp_num;
	struct ibv_mr *mr;
	atomic_bool dying;
} srqs[MAX_SRQS];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_uint nr_srqs;
static int sock;
static struct parcel arrived;
/* A failed receive has no immediate data to name its target QP, but it is the last that was fed. */
static atomic_uint failing_target;

static struct sockaddr_un address_of(uint32_t srq_num)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1, "xrc layer %u",
		 srq_num >> INDEX_BITS);
	return address;
}

static uint32_t number_of(uint32_t index)
{
	return (getpid() << INDEX_BITS | index) & 0xffffff;
}

static void connect_to_itself(struct ibv_qp *qp)
{
	struct ibv_qp_attr attr = { .port_num = 1,
				    .path_mtu = IBV_MTU_1024,
				    .dest_qp_num = qp->qp_num,
				    .min_rnr_timer = 14,
				    .rnr_retry = 7 };
	static const int masks[] = {
		[IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
		[IBV_QPS_RTR] = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
				IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
		[IBV_QPS_RTS] = IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
				IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC,
	};
	struct ibv_port_attr port;
	struct ibv_gid_entry gid;

	/* The link-local GID has a route to itself whatever rules a test has added. */
	CHECK(!ibv_query_port(qp->context, 1, &port) &&
	      !ibv_query_gid_ex(qp->context, 1, 0, &gid, 0));
	attr.ah_attr = path_to_self(&port, &gid);
	for (attr.qp_state = IBV_QPS_INIT; attr.qp_state <= IBV_QPS_RTS; attr.qp_state++)
		AWAIT(!ibv_modify_qp(qp, &attr, IBV_QP_STATE | masks[attr.qp_state]));
}

static void add_feeder(struct xrc_srq *own)
{
	struct ibv_qp_init_attr attr = { .recv_cq = own->cq,
					 .srq = own->srq,
					 .cap = { 1, 0, 1, 0, 0 },
					 .qp_type = IBV_QPT_RC,
					 .sq_sig_all = 1 };

	attr.send_cq = ibv_create_cq(own->srq->context, 2, NULL, NULL, 0);
	own->mr = ibv_reg_mr(own->srq->pd, &arrived, sizeof(arrived), 0);
	own->feeder = REAL(ibv_create_qp)(own->srq->pd, &attr);
	CHECK(own->mr && own->feeder);
	own->feeder_qp_num = own->feeder->qp_num;
	connect_to_itself(own->feeder);
}

static void drop_feeder(struct xrc_srq *own)
{
	struct ibv_cq *cq = own->feeder ? own->feeder->send_cq : NULL;

	CHECK(!cq ||
	      (!ibv_destroy_qp(own->feeder) && !ibv_destroy_cq(cq) && !ibv_dereg_mr(own->mr)));
	own->feeder = NULL;
}

static void feed(struct xrc_srq *own, uint32_t length)
{
	struct ibv_sge sge = { (uintptr_t)arrived.data, length, 0 };
	struct ibv_send_wr *bad, wr = { .sg_list = &sge,
					.num_sge = 1,
					.opcode = IBV_WR_SEND_WITH_IMM,
					.imm_data = arrived.target_qp_num };
	struct ibv_wc wc = {};

	CHECK(own->domain->key == arrived.domain_key);
	if (!own->feeder)
		add_feeder(own);
	sge.lkey = own->mr->lkey;
	failing_target = arrived.target_qp_num;
	CHECK(!rxe_ops.post_send(own->feeder, &wr, &bad));
	while (!rxe_ops.poll_cq(own->feeder->send_cq, 1, &wc) && !own->dying)
		usleep(100);
	if (wc.status)
		drop_feeder(own);
}

static void *take_parcels(void *unused)
{
	for (;;) {
		ssize_t size = recv(sock, &arrived, sizeof(arrived), 0);
		struct xrc_srq *own = &srqs[arrived.srq_num % MAX_SRQS];

		if (size < 0)
			continue;
		CHECK(arrived.srq_num % MAX_SRQS < nr_srqs);
		pthread_mutex_lock(&lock);
		if (!own->dying)
			feed(own, size - HEADER_SIZE);
		pthread_mutex_unlock(&lock);
	}
	return unused;
}

void layer_forward(const struct parcel *parcel, size_t length)
{
	struct sockaddr_un address = address_of(parcel->srq_num);

	CHECK(sendto(sock, parcel, HEADER_SIZE + length, 0, (struct sockaddr *)&address,
		     sizeof(address)) > 0);
}

/* Tests fork before they make their first SRQ. */
static void start_thread(void)
{
	struct sockaddr_un address = address_of(number_of(0));
	pthread_t thread;

	sock = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	CHECK(!bind(sock, (struct sockaddr *)&address, sizeof(address)));
	CHECK(!pthread_create(&thread, NULL, take_parcels, NULL));
}

struct ibv_srq *layer_create_srq(struct ibv_context *context, struct ibv_srq_init_attr_ex *attr)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct ibv_srq_init_attr basic = { .attr = attr->attr };
	struct xrc_srq *own;

	errno = EINVAL;
	if (attr->comp_mask != NEEDED_MASK || attr->srq_type != IBV_SRQT_XRC || !attr->pd ||
	    !attr->cq || !attr->xrcd || attr->xrcd->context != context ||
	    attr->attr.max_wr > 1 << 16)
		return NULL;

	pthread_once(&once, start_thread);
	own = &srqs[nr_srqs++];
	CHECK(nr_srqs <= MAX_SRQS);
	own->srq = ibv_create_srq(attr->pd, &basic);
	own->cq = attr->cq;
	own->domain = (struct domain *)attr->xrcd;
	own->domain->users += !!own->srq;
	return own->srq;
}

static struct xrc_srq *find(struct ibv_srq *srq)
{
	for (uint32_t i = 0; i < nr_srqs; i++)
		if (srqs[i].srq == srq && !srqs[i].dying)
			return &srqs[i];
	return NULL;
}

bool layer_is_xrc_srq(struct ibv_srq *srq)
{
	return find(srq);
}

int layer_get_srq_num(struct ibv_srq *srq, uint32_t *number)
{
	if (!find(srq))
		return EOPNOTSUPP;
	*number = number_of(find(srq) - srqs);
	return 0;
}

int ibv_destroy_srq(struct ibv_srq *srq)
{
	struct xrc_srq *own = find(srq);

	if (own) {
		own->dying = true;
		pthread_mutex_lock(&lock);
		drop_feeder(own);
		pthread_mutex_unlock(&lock);
		own->domain->users--;
	}
	return REAL(ibv_destroy_srq)(srq);
}

static bool is_of_xrc_srq(struct ibv_cq *cq, const struct ibv_wc *wc)
{
	for (uint32_t i = 0; i < nr_srqs; i++)
		if (srqs[i].cq == cq && !srqs[i].dying && srqs[i].feeder_qp_num == wc->qp_num)
			return true;
	return false;
}

/* A completion of an XRC SRQ names the target QP. */
int layer_poll_cq(struct ibv_cq *cq, int count, struct ibv_wc *wcs)
{
	count = rxe_ops.poll_cq(cq, count, wcs);
	for (int i = 0; i < count; i++) {
		if (!is_of_xrc_srq(cq, &wcs[i]))
			continue;
		wcs[i].qp_num = wcs[i].status ? failing_target : wcs[i].imm_data;
		wcs[i].wc_flags &= ~IBV_WC_WITH_IMM;
	}
	return count;
}
