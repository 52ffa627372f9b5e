// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Moves packets, by directed route or by LID, and loses those that a test asks it to. */
#include <rdma/ib_sa.h>

#include "fabric.h"

static struct fabric_hca *hca_on(u8 switch_port)
{
	if (switch_port < 1 || switch_port > NR_HCAS ||
	    port_state(&fabric_switch_ports[switch_port]) == IB_PORT_DOWN)
		return NULL;
	return &fabric_hcas[switch_port - 1];
}

static struct fabric_hca *hca_with(u16 lid)
{
	int i;

	for (i = 0; lid && i < NR_HCAS; i++)
		if (be16_to_cpu(fabric_hcas[i].port.info.lid) == lid)
			return hca_on(i + 1);
	return NULL;
}

/* The MAD layer does each HCA's part. Paths have one hop, to the switch, or two. */
static struct fabric_hca *route_directed(u8 in_port, struct ib_smp *smp)
{
	if (ib_get_smp_direction(smp)) {
		smp->hop_ptr = 1;
		return hca_on(smp->return_path[1]);
	}

	smp->return_path[1] = in_port;
	if (smp->hop_cnt == 1)
		return fabric_answer_smp(NULL, in_port, smp) ? hca_on(in_port) : NULL;
	smp->hop_ptr = 2;
	return smp->hop_cnt == 2 ? hca_on(smp->initial_path[2]) : NULL;
}

static bool loses(struct fabric_hca *hca, const struct ib_mad_hdr *header)
{
	u16 kind = header->mgmt_class == IB_MGMT_CLASS_CM ? be16_to_cpu(header->attr_id) :
							    header->method;

	if (!hca->losses || header->mgmt_class != hca->lost_class || kind != hca->lost_kind)
		return false;
	hca->losses--;
	return true;
}

static struct fabric_hca *route(struct fabric_hca *from, struct fabric_packet *packet)
{
	struct ib_smp *smp = (struct ib_smp *)&packet->mad;
	u8 in_port = from - fabric_hcas + 1;
	struct fabric_hca *to;

	if (smp->mgmt_class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE) {
		packet->slid = be16_to_cpu(IB_LID_PERMISSIVE);
		return route_directed(in_port, smp);
	}
	if (!packet->qp && packet->dlid == be16_to_cpu(fabric_switch_ports[0].info.lid)) {
		packet->slid = packet->dlid;
		return fabric_answer_smp(NULL, in_port, smp) ? from : NULL;
	}

	to = hca_with(packet->dlid);
	if (to && packet->qp && min(port_state(&from->port), port_state(&to->port)) < IB_PORT_ARMED)
		return NULL;
	return to;
}

static bool is_subscription_request(const struct ib_mad_hdr *header)
{
	u16 attribute = be16_to_cpu(header->attr_id);

	return header->mgmt_class == IB_MGMT_CLASS_SUBN_ADM &&
	       !(header->method & IB_MGMT_METHOD_RESP) &&
	       (attribute == IB_SA_ATTR_INFORM_INFO || attribute == IB_SA_ATTR_INFORM_INFO_REC);
}

static void deny_if_asked(struct fabric_hca *to, struct ib_mad_hdr *header)
{
	if (to->query_status && header->mgmt_class == IB_MGMT_CLASS_SUBN_ADM &&
	    header->method == IB_SA_METHOD_GET_TABLE_RESP &&
	    header->attr_id == cpu_to_be16(IB_SA_ATTR_INFORM_INFO_REC))
		header->status = cpu_to_be16(to->query_status);
}

void fabric_send(struct fabric_hca *from, struct fabric_packet *packet)
{
	struct ib_mad_hdr *header = &packet->mad.mad_hdr;
	struct fabric_hca *to;

	lockdep_assert_held(&fabric_lock);
	if (is_subscription_request(header))
		from->sa_requests++;
	if (port_state(&from->port) == IB_PORT_DOWN)
		return;

	to = route(from, packet);
	if (!to || loses(from, header) || loses(to, header))
		return;
	deny_if_asked(to, header);
	fabric_receive(to, packet);
}

/* Sent once: nothing waits for the TrapRepress. */
void fabric_send_trap(const struct fabric_port *issuer, u16 trap)
{
	struct fabric_hca *sm = hca_with(be16_to_cpu(issuer->info.sm_lid));
	struct fabric_packet packet = { .slid = be16_to_cpu(issuer->info.lid) };
	struct ib_smp *smp = (struct ib_smp *)&packet.mad;
	struct ib_mad_notice_attr *notice = (void *)smp->data;
	bool from_hca = trap == TRAP_CAPABILITY_CHANGE;
	static u64 tid;

	if (!sm)
		return;

	smp->base_version = IB_MGMT_BASE_VERSION;
	smp->mgmt_class = IB_MGMT_CLASS_SUBN_LID_ROUTED;
	smp->class_version = 1;
	smp->method = IB_MGMT_METHOD_TRAP;
	smp->tid = cpu_to_be64(++tid);
	smp->attr_id = IB_SMP_ATTR_NOTICE;
	notice->generic_type = from_hca ? IB_NOTICE_TYPE_INFO : IB_NOTICE_TYPE_URGENT;
	notice->prod_type_lsb = from_hca ? IB_NOTICE_PROD_CA : IB_NOTICE_PROD_SWITCH;
	notice->trap_num = cpu_to_be16(trap);
	notice->issuer_lid = issuer->info.lid;
	if (from_hca) {
		notice->details.ntc_144.lid = issuer->info.lid;
		notice->details.ntc_144.new_cap_mask = issuer->info.cap_mask;
	} else {
		notice->details.ntc_129_131.reserved = issuer->info.lid;
	}
	fabric_receive(sm, &packet);
}
