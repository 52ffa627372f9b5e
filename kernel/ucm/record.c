// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Translates an event of the CM into the record that a reader gets. */
#include "ucm/path.h"
#include "ucm/record.h"

static const struct {
	u8 type;
	u8 data_length;
} kinds[] = {
	[IB_CM_REQ_ERROR] = { IB_UCM_REQ_ERROR, 0 },
	[IB_CM_REQ_RECEIVED] = { IB_UCM_REQ_RECEIVED, IB_CM_REQ_PRIVATE_DATA_SIZE },
	[IB_CM_REP_ERROR] = { IB_UCM_REP_ERROR, 0 },
	[IB_CM_REP_RECEIVED] = { IB_UCM_REP_RECEIVED, IB_CM_REP_PRIVATE_DATA_SIZE },
	[IB_CM_RTU_RECEIVED] = { IB_UCM_RTU_RECEIVED, IB_CM_RTU_PRIVATE_DATA_SIZE },
	[IB_CM_USER_ESTABLISHED] = { IB_UCM_USER_ESTABLISHED, 0 },
	[IB_CM_DREQ_ERROR] = { IB_UCM_DREQ_ERROR, 0 },
	[IB_CM_DREQ_RECEIVED] = { IB_UCM_DREQ_RECEIVED, IB_CM_DREQ_PRIVATE_DATA_SIZE },
	[IB_CM_DREP_RECEIVED] = { IB_UCM_DREP_RECEIVED, IB_CM_DREP_PRIVATE_DATA_SIZE },
	[IB_CM_TIMEWAIT_EXIT] = { IB_UCM_TIMEWAIT_EXIT, 0 },
	[IB_CM_MRA_RECEIVED] = { IB_UCM_MRA_RECEIVED, IB_CM_MRA_PRIVATE_DATA_SIZE },
	[IB_CM_REJ_RECEIVED] = { IB_UCM_REJ_RECEIVED, IB_CM_REJ_PRIVATE_DATA_SIZE },
	[IB_CM_LAP_ERROR] = { IB_UCM_LAP_ERROR, 0 },
	[IB_CM_LAP_RECEIVED] = { IB_UCM_LAP_RECEIVED, IB_CM_LAP_PRIVATE_DATA_SIZE },
	[IB_CM_APR_RECEIVED] = { IB_UCM_APR_RECEIVED, IB_CM_APR_PRIVATE_DATA_SIZE },
	[IB_CM_SIDR_REQ_ERROR] = { IB_UCM_SIDR_REQ_ERROR, 0 },
	[IB_CM_SIDR_REQ_RECEIVED] = { IB_UCM_SIDR_REQ_RECEIVED, IB_CM_SIDR_REQ_PRIVATE_DATA_SIZE },
	[IB_CM_SIDR_REP_RECEIVED] = { IB_UCM_SIDR_REP_RECEIVED, IB_CM_SIDR_REP_PRIVATE_DATA_SIZE },
};

/* Returns whether annex_ucm_describe_event() can translate @event. */
bool annex_ucm_is_known_event(const struct ib_cm_event *event)
{
	return event->event < ARRAY_SIZE(kinds);
}

static void describe_req(struct ib_ucm_event *record, const struct ib_cm_req_event_param *req)
{
	annex_ucm_path_describe(&record->path, req->primary_path);
	if (req->alternate_path)
		annex_ucm_path_describe(&record->alternate_path, req->alternate_path);
	record->port = req->port;
	record->remote_guid = be64_to_cpu(req->remote_ca_guid);
	record->qkey = req->remote_qkey;
	record->terms = (struct ib_ucm_terms){
		.qp_num = req->remote_qpn,
		.starting_psn = req->starting_psn,
		.qp_type = req->qp_type,
		.responder_resources = req->responder_resources,
		.initiator_depth = req->initiator_depth,
		.flow_control = req->flow_control,
		.retry_count = req->retry_count,
		.rnr_retry_count = req->rnr_retry_count,
		.srq = req->srq,
		.local_cm_response_timeout = req->local_cm_response_timeout,
		.remote_cm_response_timeout = req->remote_cm_response_timeout,
	};
}

static void describe_rep(struct ib_ucm_event *record, const struct ib_cm_rep_event_param *rep)
{
	record->remote_guid = be64_to_cpu(rep->remote_ca_guid);
	record->qkey = rep->remote_qkey;
	record->terms = (struct ib_ucm_terms){
		.qp_num = rep->remote_qpn,
		.starting_psn = rep->starting_psn,
		.responder_resources = rep->responder_resources,
		.initiator_depth = rep->initiator_depth,
		.flow_control = rep->flow_control,
		.rnr_retry_count = rep->rnr_retry_count,
		.srq = rep->srq,
		.failover_accepted = rep->failover_accepted,
		.target_ack_delay = rep->target_ack_delay,
	};
}

/* The CM passes the length on from the wire unchecked. */
static void describe_info(struct ib_ucm_event *record, const void *info, u8 length)
{
	record->info_length = min_t(u8, length, sizeof(record->info));
	memcpy(record->info, info, record->info_length);
}

/*
 * Fills in a zeroed @record from a known @event. The fields that name IDs are
 * left to the caller.
 */
void annex_ucm_describe_event(struct ib_ucm_event *record, const struct ib_cm_event *event)
{
	const typeof(event->param) *param = &event->param;

	record->type = kinds[event->event].type;
	record->data_length = kinds[event->event].data_length;
	if (record->data_length)
		memcpy(record->data, event->private_data, record->data_length);

	switch (event->event) {
	case IB_CM_REQ_RECEIVED:
		describe_req(record, &param->req_rcvd);
		break;
	case IB_CM_REP_RECEIVED:
		describe_rep(record, &param->rep_rcvd);
		break;
	case IB_CM_MRA_RECEIVED:
		record->code = param->mra_rcvd.service_timeout;
		break;
	case IB_CM_REJ_RECEIVED:
		record->code = param->rej_rcvd.reason;
		describe_info(record, param->rej_rcvd.ari, param->rej_rcvd.ari_length);
		break;
	case IB_CM_LAP_RECEIVED:
		annex_ucm_path_describe(&record->alternate_path, param->lap_rcvd.alternate_path);
		break;
	case IB_CM_SIDR_REQ_RECEIVED:
		record->port = param->sidr_req_rcvd.port;
		record->path.pkey = param->sidr_req_rcvd.pkey;
		break;
	case IB_CM_SIDR_REP_RECEIVED:
		record->code = param->sidr_rep_rcvd.status;
		record->qkey = param->sidr_rep_rcvd.qkey;
		record->terms.qp_num = param->sidr_rep_rcvd.qpn;
		describe_info(record, param->sidr_rep_rcvd.info, param->sidr_rep_rcvd.info_len);
		break;
	case IB_CM_REQ_ERROR:
	case IB_CM_REP_ERROR:
	case IB_CM_DREQ_ERROR:
	case IB_CM_SIDR_REQ_ERROR:
		record->code = param->send_status;
		break;
	default:
		break;
	}
}
