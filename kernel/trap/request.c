// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * What is sent to the SA: requests, one at a time, and answers to its Reports.
 * ib_sa exports nothing for InformInfo, so the MADs are built here.
 */
#include <linux/slab.h>
#include <rdma/ib_cache.h>
#include <rdma/ib_sa.h>

#include "trap/sa.h"

#define TIMEOUT_MS 1000
#define RETRIES 2
#define SA_STATUS_CLASS_MASK 0xff00
#define SA_STATUS_NO_RECORDS 0x0300
#define MASK_SUBSCRIBER_GID IB_SA_COMP_MASK(0)
/* About two seconds. With the wildcards, it also tells our records from other subscribers'. */
#define RESPONSE_TIME 19

struct inform_info {
	u8 gid[16];
	__be16 lid_begin;
	__be16 lid_end;
	__be16 reserved;
	u8 is_generic;
	u8 subscribe;
	__be16 type;
	__be16 trap;
	__be32 qpn_and_response_time;
	__be32 producer;
};

struct inform_record {
	u8 subscriber_gid[16];
	__be16 enumerator;
	u8 reserved[6];
	struct inform_info info;
};

struct exchange {
	struct completion done;
	struct ib_mad_recv_wc *response;
};

static void response_arrived(struct ib_mad_agent *agent, struct ib_mad_send_buf *request,
			     struct ib_mad_recv_wc *response)
{
	struct exchange *exchange = request ? request->context[0] : NULL;

	if (exchange && !exchange->response)
		exchange->response = response;
	else
		ib_free_recv_mad(response);
}

static void free_send(struct ib_mad_send_buf *send)
{
	rdma_destroy_ah(send->ah, RDMA_DESTROY_AH_SLEEPABLE);
	ib_free_send_mad(send);
}

/* Comes after any response. */
static void send_ended(struct ib_mad_agent *agent, struct ib_mad_send_wc *wc)
{
	struct exchange *exchange = wc->send_buf->context[0];

	free_send(wc->send_buf);
	if (exchange)
		complete(&exchange->done);
}

/* Takes over @ah, which may be an error. */
static struct ib_mad_send_buf *create_send(struct trap_sa *sa, struct ib_ah *ah, u16 pkey_index)
{
	struct ib_mad_send_buf *send;

	if (IS_ERR(ah))
		return ERR_CAST(ah);

	send = ib_create_send_mad(sa->requester, 1, pkey_index, 0, IB_MGMT_SA_HDR, IB_MGMT_SA_DATA,
				  GFP_KERNEL, IB_MGMT_BASE_VERSION);
	if (IS_ERR(send))
		rdma_destroy_ah(ah, RDMA_DESTROY_AH_SLEEPABLE);
	else
		send->ah = ah;
	return send;
}

static int post(struct ib_mad_send_buf *send)
{
	int ret = ib_post_send_mad(send, NULL);

	if (ret)
		free_send(send);
	return ret;
}

/*
 * Sends the answer to @report, which stays the caller's. If this fails, the SA
 * repeats the Report.
 */
void annex_sa_answer_report(struct trap_sa *sa, const struct ib_mad_recv_wc *report)
{
	struct ib_ah *ah = ib_create_ah_from_wc(sa->requester->qp->pd, report->wc,
						report->recv_buf.grh, sa->port->number);
	struct ib_mad_send_buf *answer = create_send(sa, ah, report->wc->pkey_index);
	struct ib_mad_hdr *header;

	if (IS_ERR(answer))
		return;
	header = answer->mad;
	*header = report->recv_buf.mad->mad_hdr;
	header->method = IB_MGMT_METHOD_REPORT_RESP;
	post(answer);
}

/* Registers sa->requester, which the caller unregisters. Returns 0 or the MAD layer's error. */
int annex_sa_open_requester(struct trap_sa *sa)
{
	sa->requester = ib_register_mad_agent(sa->port->ibdev, sa->port->number, IB_QPT_GSI, NULL,
					      IB_MGMT_RMPP_VERSION, send_ended, response_arrived,
					      sa, 0);
	return PTR_ERR_OR_ZERO(sa->requester);
}

/* Read anew for each request: most drivers raise no event when the SM moves. */
static struct ib_ah *address_sm(struct trap_sa *sa, u16 *pkey_index)
{
	struct trap_port *port = sa->port;
	struct rdma_ah_attr path = { .type = RDMA_AH_ATTR_TYPE_IB };
	struct ib_port_attr attr;

	if (ib_query_port(port->ibdev, port->number, &attr) || attr.state != IB_PORT_ACTIVE ||
	    !attr.sm_lid)
		return ERR_PTR(-ENETDOWN);

	/* As ib_sa does, a port outside the default partition tries its first one. */
	if (ib_find_pkey(port->ibdev, port->number, IB_DEFAULT_PKEY_FULL, pkey_index))
		*pkey_index = 0;

	mutex_lock(&port->lock);
	/* Its Reports were dropped until now, even if it has our records. */
	if (sa->sm_lid && sa->sm_lid != attr.sm_lid &&
	    annex_trap_has_wanted(sa->port, IB_UTRAP_ACTIVE))
		open_gap(sa);
	sa->sm_lid = attr.sm_lid;
	mutex_unlock(&port->lock);

	rdma_ah_set_dlid(&path, attr.sm_lid);
	rdma_ah_set_sl(&path, attr.sm_sl);
	rdma_ah_set_port_num(&path, port->number);
	if (rdma_is_grh_required(port->ibdev, port->number)) {
		rdma_ah_set_ah_flags(&path, IB_AH_GRH);
		rdma_ah_set_subnet_prefix(&path, cpu_to_be64(attr.subnet_prefix));
		rdma_ah_set_interface_id(&path, cpu_to_be64(IB_SA_WELL_KNOWN_GUID));
	}
	return rdma_create_ah(sa->requester->qp->pd, &path, RDMA_CREATE_AH_SLEEPABLE);
}

struct question {
	u8 method;
	u16 attribute;
	ib_sa_comp_mask mask;
	const void *payload;
	size_t size;
};

static void compose(struct trap_sa *sa, struct ib_sa_mad *mad, const struct question *question)
{
	mad->mad_hdr = (struct ib_mad_hdr){
		.base_version = IB_MGMT_BASE_VERSION,
		.mgmt_class = IB_MGMT_CLASS_SUBN_ADM,
		.class_version = IB_SA_CLASS_VERSION,
		.method = question->method,
		.tid = cpu_to_be64((u64)sa->requester->hi_tid << 32 | sa->next_tid++),
		.attr_id = cpu_to_be16(question->attribute),
	};
	mad->sa_hdr.comp_mask = question->mask;
	memcpy(mad->data, question->payload, question->size);
}

/* A host whose SM has stopped answers "unsupported", so only the SA's own codes are final. */
static int status_of(struct ib_mad_recv_wc *response)
{
	u16 status = be16_to_cpu(response->recv_buf.mad->mad_hdr.status);

	if (!status)
		return 0;
	if (status == SA_STATUS_NO_RECORDS)
		return -ENOENT;
	if (status & SA_STATUS_CLASS_MASK)
		return -ECONNREFUSED;
	if (status & IB_MGMT_MAD_STATUS_BUSY)
		return -EAGAIN;
	return -EOPNOTSUPP;
}

/* Returns a good response, for the caller to free. */
static struct ib_mad_recv_wc *ask(struct trap_sa *sa, const struct question *question)
{
	struct exchange exchange = {};
	struct ib_mad_send_buf *request;
	u16 pkey_index = 0;
	struct ib_ah *ah;
	int ret;

	ah = address_sm(sa, &pkey_index);
	request = create_send(sa, ah, pkey_index);
	if (IS_ERR(request))
		return ERR_CAST(request);

	init_completion(&exchange.done);
	compose(sa, request->mad, question);
	request->timeout_ms = TIMEOUT_MS;
	request->retries = RETRIES;
	request->context[0] = &exchange;
	ret = post(request);
	if (ret)
		return ERR_PTR(ret);

	wait_for_completion(&exchange.done);
	if (!exchange.response)
		return ERR_PTR(-ETIMEDOUT);
	ret = status_of(exchange.response);
	if (!ret)
		return exchange.response;
	ib_free_recv_mad(exchange.response);
	return ERR_PTR(ret);
}

/* The GID and LID filters would select the issuer, not the port concerned: take all. */
static struct inform_info inform_info_for(u16 trap, bool subscribe)
{
	return (struct inform_info){
		.lid_begin = cpu_to_be16(0xffff),
		.is_generic = 1,
		.subscribe = subscribe,
		.type = cpu_to_be16(0xffff),
		.trap = cpu_to_be16(trap),
		.qpn_and_response_time = cpu_to_be32(1 << 8 | RESPONSE_TIME),
		.producer = cpu_to_be32(0xffffff),
	};
}

/*
 * Adds or removes our record for @trap at the SA, and waits for the answer. The
 * caller must not hold port->lock. Returns 0, -ECONNREFUSED if the SA says no,
 * -ETIMEDOUT if it is silent, or another error.
 */
int annex_sa_set_record(struct trap_sa *sa, u16 trap, bool subscribe)
{
	struct inform_info info = inform_info_for(trap, subscribe);
	struct question question = { IB_MGMT_METHOD_SET, IB_SA_ATTR_INFORM_INFO, 0, &info,
				     sizeof(info) };
	struct ib_mad_recv_wc *response = ask(sa, &question);

	if (response == ERR_PTR(-ENOENT))
		return -ECONNREFUSED;
	if (IS_ERR(response))
		return PTR_ERR(response);
	ib_free_recv_mad(response);
	return 0;
}

/* The SA hides the QPN from callers without its key. */
static bool is_ours(struct inform_info *info)
{
	struct inform_info ours = inform_info_for(be16_to_cpu(info->trap), true);

	if (!(be32_to_cpu(info->qpn_and_response_time) >> 8))
		ours.qpn_and_response_time = cpu_to_be32(RESPONSE_TIME);
	return !memcmp(info, &ours, sizeof(ours));
}

/* Records lie across the segments of the response. */
static void walk_table(struct trap_sa *sa, struct ib_mad_recv_wc *response,
		       void (*found)(struct trap_sa *sa, u16 trap))
{
	struct ib_sa_mad *first = (struct ib_sa_mad *)response->recv_buf.mad;
	size_t stride = be16_to_cpu(first->sa_hdr.attr_offset) * 8, filled = 0;
	int left = response->mad_len - IB_MGMT_SA_HDR, i;
	struct ib_mad_recv_buf *segment;
	struct inform_record record;

	if (stride < sizeof(record))
		return;

	list_for_each_entry(segment, &response->rmpp_list, list) {
		for (i = 0; i < IB_MGMT_SA_DATA && left > 0; i++, left--) {
			if (filled < sizeof(record))
				((u8 *)&record)[filled] =
					((struct ib_sa_mad *)segment->mad)->data[i];
			filled++;
			if (filled == sizeof(record) && is_ours(&record.info))
				found(sa, be16_to_cpu(record.info.trap));
			filled %= stride;
		}
	}
}

/*
 * Calls @found, under port->lock, for each record of ours that the SA has. The
 * caller must not hold that lock. It fails as annex_sa_set_record() does;
 * -EOPNOTSUPP means that the SA has no such query.
 */
int annex_sa_list_records(struct trap_sa *sa, void (*found)(struct trap_sa *sa, u16 trap))
{
	union ib_gid gid;
	struct question question = { IB_SA_METHOD_GET_TABLE, IB_SA_ATTR_INFORM_INFO_REC,
				     MASK_SUBSCRIBER_GID, &gid, sizeof(gid) };
	struct ib_mad_recv_wc *response;

	if (rdma_query_gid(sa->port->ibdev, sa->port->number, 0, &gid))
		return -ENETDOWN;
	response = ask(sa, &question);
	if (response == ERR_PTR(-ENOENT))
		return 0;
	if (IS_ERR(response))
		return PTR_ERR(response);

	mutex_lock(&sa->port->lock);
	walk_table(sa, response, found);
	mutex_unlock(&sa->port->lock);
	ib_free_recv_mad(response);
	return 0;
}
