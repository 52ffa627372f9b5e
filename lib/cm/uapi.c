// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * What the calls for the CM pass on untranslated. MTUs, rates, and the types and states
 * of QPs are not here, since the uAPI defines them as libibverbs's own.
 */
#include <infiniband/annex.h>
#include <rdma/ib_ucm.h>

#include "lib/core/agree.h"

SAME_VALUE(IBX_CM_CAP_FULL_MRA, IB_UCM_CAP_FULL_MRA);
SAME_VALUE(IBX_CM_ASSIGN_SERVICE_ID, IB_UCM_ASSIGN_SERVICE_ID);

SAME_VALUE(IBX_CM_REQ_ERROR, IB_UCM_REQ_ERROR);
SAME_VALUE(IBX_CM_REQ_RECEIVED, IB_UCM_REQ_RECEIVED);
SAME_VALUE(IBX_CM_REP_ERROR, IB_UCM_REP_ERROR);
SAME_VALUE(IBX_CM_REP_RECEIVED, IB_UCM_REP_RECEIVED);
SAME_VALUE(IBX_CM_RTU_RECEIVED, IB_UCM_RTU_RECEIVED);
SAME_VALUE(IBX_CM_USER_ESTABLISHED, IB_UCM_USER_ESTABLISHED);
SAME_VALUE(IBX_CM_DREQ_ERROR, IB_UCM_DREQ_ERROR);
SAME_VALUE(IBX_CM_DREQ_RECEIVED, IB_UCM_DREQ_RECEIVED);
SAME_VALUE(IBX_CM_DREP_RECEIVED, IB_UCM_DREP_RECEIVED);
SAME_VALUE(IBX_CM_TIMEWAIT_EXIT, IB_UCM_TIMEWAIT_EXIT);
SAME_VALUE(IBX_CM_MRA_RECEIVED, IB_UCM_MRA_RECEIVED);
SAME_VALUE(IBX_CM_REJ_RECEIVED, IB_UCM_REJ_RECEIVED);
SAME_VALUE(IBX_CM_LAP_RECEIVED, IB_UCM_LAP_RECEIVED);
SAME_VALUE(IBX_CM_SIDR_REQ_ERROR, IB_UCM_SIDR_REQ_ERROR);
SAME_VALUE(IBX_CM_SIDR_REQ_RECEIVED, IB_UCM_SIDR_REQ_RECEIVED);
SAME_VALUE(IBX_CM_SIDR_REP_RECEIVED, IB_UCM_SIDR_REP_RECEIVED);
SAME_VALUE(IBX_CM_LOST, IB_UCM_LOST);

SAME_VALUE(SIZEOF_MEMBER(ibx_cm_event, data), SIZEOF_MEMBER(ib_ucm_event, data));
SAME_VALUE(SIZEOF_MEMBER(ibx_cm_event, info), SIZEOF_MEMBER(ib_ucm_event, info));

SAME_SIZE(ibx_cm_path, ib_ucm_path);
SAME_MEMBER(ibx_cm_path, ib_ucm_path, dgid);
SAME_MEMBER(ibx_cm_path, ib_ucm_path, sgid);
SAME_MEMBER(ibx_cm_path, ib_ucm_path, flow_label);
SAME_MEMBER(ibx_cm_path, ib_ucm_path, dlid);
SAME_MEMBER(ibx_cm_path, ib_ucm_path, slid);
SAME_MEMBER(ibx_cm_path, ib_ucm_path, pkey);
SAME_MEMBER(ibx_cm_path, ib_ucm_path, hop_limit);
SAME_MEMBER(ibx_cm_path, ib_ucm_path, traffic_class);
SAME_MEMBER(ibx_cm_path, ib_ucm_path, sl);
SAME_MEMBER(ibx_cm_path, ib_ucm_path, mtu);
SAME_MEMBER(ibx_cm_path, ib_ucm_path, rate);
SAME_MEMBER(ibx_cm_path, ib_ucm_path, packet_life_time);

SAME_SIZE(ibx_cm_terms, ib_ucm_terms);
SAME_MEMBER(ibx_cm_terms, ib_ucm_terms, qp_num);
SAME_MEMBER(ibx_cm_terms, ib_ucm_terms, starting_psn);
SAME_MEMBER(ibx_cm_terms, ib_ucm_terms, qp_type);
SAME_MEMBER(ibx_cm_terms, ib_ucm_terms, responder_resources);
SAME_MEMBER(ibx_cm_terms, ib_ucm_terms, initiator_depth);
SAME_MEMBER(ibx_cm_terms, ib_ucm_terms, flow_control);
SAME_MEMBER(ibx_cm_terms, ib_ucm_terms, retry_count);
SAME_MEMBER(ibx_cm_terms, ib_ucm_terms, rnr_retry_count);
SAME_MEMBER(ibx_cm_terms, ib_ucm_terms, srq);
SAME_MEMBER(ibx_cm_terms, ib_ucm_terms, local_cm_response_timeout);
SAME_MEMBER(ibx_cm_terms, ib_ucm_terms, remote_cm_response_timeout);
SAME_MEMBER(ibx_cm_terms, ib_ucm_terms, max_cm_retries);
SAME_MEMBER(ibx_cm_terms, ib_ucm_terms, failover_accepted);
SAME_MEMBER(ibx_cm_terms, ib_ucm_terms, target_ack_delay);
