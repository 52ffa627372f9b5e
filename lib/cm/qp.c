// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Takes a QP through its states, as the CM prescribes. */
#include <sys/random.h>
#include <unistd.h>

#include <rdma/ib_ucm.h>

#include "lib/core/attr.h"
#include "lib/core/core.h"
#include "qp.h"

/* This exponent means about four seconds, and is the one that rdma_cm uses. */
#define CM_RESPONSE_TIMEOUT 20

/* The kernel gives several numbers for the price of one. A child must not repeat its parent's. */
static uint32_t random_number(void)
{
	static __thread uint32_t numbers[32];
	static __thread size_t left;
	static __thread pid_t owner;

	if (!left || owner != getpid()) {
		if (getrandom(numbers, sizeof(numbers), GRND_NONBLOCK) != sizeof(numbers))
			return now_ms();
		left = ARRAY_SIZE(numbers);
		owner = getpid();
	}
	return numbers[--left];
}

void ibx_cm_init_terms(struct ibx_cm_terms *terms, const struct ibv_qp *qp)
{
	*terms = (struct ibx_cm_terms){
		.qp_num = qp ? qp->qp_num : 0,
		.starting_psn = random_number() & 0xffffff,
		.qp_type = qp ? qp->qp_type : IBV_QPT_RC,
		.responder_resources = 1,
		.initiator_depth = 1,
		.flow_control = 1,
		.retry_count = 7,
		.rnr_retry_count = 7,
		.srq = qp && qp->srq,
		.local_cm_response_timeout = CM_RESPONSE_TIMEOUT,
		.remote_cm_response_timeout = CM_RESPONSE_TIMEOUT,
		.max_cm_retries = 15,
	};
}

int ibx_cm_init_qp_attr(struct ibx_cm_id id, struct ibv_qp_attr *attr, int *mask)
{
	PUBLIC_CALL(ibx_cm_strerror);
	struct ib_ucm_qp_attr args = { .size = sizeof(args), .id = id.handle };

	if (!attr || !mask)
		return fail_because(EINVAL, "attr or mask is NULL");
	args.qp_state = attr->qp_state;
	if (module_ioctl(id.fd, IB_UCM_QP_ATTR, &args))
		return -1;

	*mask = args.out_attr.qp_attr_mask;
	*attr = decode_qp_attr(&args.out_attr);
	return 0;
}

/*
 * Does ibx_cm_init_qp_attr(), and then fits @attr to @terms, which the caller has sent or is
 * about to send. The QP gets their PSN, and no more READs in flight than they offer. It fails
 * as that call does, and with EINVAL if @terms is NULL.
 */
int cm_qp_attr_on_terms(struct ibx_cm_id id, const struct ibx_cm_terms *terms,
			struct ibv_qp_attr *attr, int *mask)
{
	if (!terms)
		return fail_because(EINVAL, "terms is NULL");
	if (ibx_cm_init_qp_attr(id, attr, mask))
		return -1;

	attr->rq_psn = terms->starting_psn;
	attr->min_rnr_timer = MIN_RNR_TIMER;
	if (attr->max_dest_rd_atomic > terms->responder_resources)
		attr->max_dest_rd_atomic = terms->responder_resources;
	if (attr->max_rd_atomic > terms->initiator_depth)
		attr->max_rd_atomic = terms->initiator_depth;
	return 0;
}

int ibx_cm_ready_qp(struct ibx_cm_id id, struct ibv_qp *qp, const struct ibx_cm_terms *terms)
{
	PUBLIC_CALL(ibx_cm_strerror);

	if (!qp)
		return fail_because(EINVAL, "qp is NULL");

	for (enum ibv_qp_state state = IBV_QPS_INIT; state <= IBV_QPS_RTS; state++) {
		struct ibv_qp_attr attr = { .qp_state = state };
		int mask, error;

		if (cm_qp_attr_on_terms(id, terms, &attr, &mask))
			return -1;
		error = ibv_modify_qp(qp, &attr, mask);
		if (error)
			return fail_because(error,
					    "The device refused to move QP %u to state %d: %s",
					    qp->qp_num, state, strerror(error));
	}
	return 0;
}
