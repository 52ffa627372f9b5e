// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <stdio.h>
#include <string.h>

#include <infiniband/umad.h>
#include <infiniband/umad_sa.h>
#include <infiniband/umad_sa_mcm.h>
#include <infiniband/umad_types.h>

#include "selftests/rig/common/fabric.h"

struct packet {
	struct ib_user_mad header;
	uint8_t mad[256];
};

struct agent agent_open(int hca, bool takes_reports)
{
	long methods[16 / sizeof(long)] = { 1 << METHOD_REPORT };
	struct agent agent = { .hca = hca };
	char name[16];

	snprintf(name, sizeof(name), "hca%d", hca);
	agent.fd = umad_open_port(name, 1);
	CHECK(agent.fd >= 0);
	agent.id = umad_register(agent.fd, UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION, 0,
				 takes_reports ? methods : NULL);
	if (agent.id < 0)
		agent_close(&agent);
	return agent;
}

void agent_close(struct agent *agent)
{
	umad_close_port(agent->fd);
	agent->fd = -1;
}

static void send_expecting(struct agent *agent, int lid, const void *mad, int timeout_ms)
{
	struct packet packet = {};

	memcpy(packet.mad, mad, sizeof(packet.mad));
	umad_set_addr(&packet, lid, 1, 0, UMAD_QKEY);
	CHECK(!umad_send(agent->fd, agent->id, &packet, sizeof(packet.mad), timeout_ms, 0));
}

void agent_send(struct agent *agent, int lid, const uint8_t mad[256])
{
	send_expecting(agent, lid, mad, 0);
}

bool agent_receive(struct agent *agent, uint8_t mad[256], int timeout_ms)
{
	struct packet packet;
	int length = sizeof(packet.mad);

	if (umad_recv(agent->fd, &packet, &length, timeout_ms) < 0 || umad_status(&packet))
		return false;
	memcpy(mad, packet.mad, sizeof(packet.mad));
	return true;
}

union ibv_gid group_gid(uint32_t number)
{
	return (union ibv_gid){ .global = { htobe64(0xff151b1bULL << 32), htobe64(number) } };
}

static struct umad_hdr header(uint8_t method, uint16_t attribute, uint32_t tid)
{
	return (struct umad_hdr){
		.base_version = UMAD_BASE_VERSION,
		.mgmt_class = UMAD_CLASS_SUBN_ADM,
		.class_version = UMAD_SA_CLASS_VERSION,
		.method = method,
		.tid = htobe64(tid),
		.attr_id = htobe16(attribute),
	};
}

static bool change_membership(struct agent *agent, uint8_t method, uint32_t number)
{
	static uint32_t tid;
	struct umad_sa_packet request = { .mad_hdr = header(method, UMAD_SA_ATTR_MCMEMBER_REC,
							    ++tid) };
	struct umad_sa_mcmember_record member = { .qkey = 1, .pkey = 0xffff, .scope_state = 1 };
	union ibv_gid group = group_gid(number), port = gid_of_hca(agent->hca);
	uint64_t mask = UMAD_SA_MCM_COMP_MASK_MGID | UMAD_SA_MCM_COMP_MASK_PORT_GID |
			UMAD_SA_MCM_COMP_MASK_JOIN_STATE;

	if (method == METHOD_SET)
		mask |= UMAD_SA_MCM_COMP_MASK_QKEY | UMAD_SA_MCM_COMP_MASK_TCLASS |
			UMAD_SA_MCM_COMP_MASK_PKEY | UMAD_SA_MCM_COMP_MASK_SL |
			UMAD_SA_MCM_COMP_MASK_FLOW_LABEL;
	request.comp_mask = htobe64(mask);
	memcpy(member.mgid, &group, sizeof(group));
	memcpy(member.portgid, &port, sizeof(port));
	memcpy(request.data, &member, sizeof(member));

	send_expecting(agent, sm_lid_of_hca(agent->hca), &request, 10000);
	return agent_receive(agent, (uint8_t *)&request, -1) && !request.mad_hdr.status;
}

void join_group(struct agent *agent, uint32_t number)
{
	AWAIT(change_membership(agent, METHOD_SET, number));
}

void leave_group(struct agent *agent, uint32_t number)
{
	AWAIT(change_membership(agent, UMAD_SA_METHOD_DELETE, number));
}

/* With junk wherever a reader must see none. */
void make_report(uint8_t mad[256], uint32_t tid, uint16_t trap, const union ibv_gid *gid)
{
	struct ib_utrap_notice *notice = (void *)(mad + IB_UTRAP_NOTICE_OFFSET);
	struct umad_hdr start = header(METHOD_REPORT, UMAD_ATTR_NOTICE, tid);

	memset(mad, 0xee, 256);
	memcpy(mad, &start, sizeof(start));
	memset(mad + sizeof(start), 0, sizeof(struct umad_rmpp_hdr));
	notice->generic_and_type = IB_UTRAP_NOTICE_GENERIC | 3;
	notice->trap = htobe16(trap);
	memcpy(notice->details + IB_UTRAP_DETAILS_GID_OFFSET, gid, sizeof(*gid));
}
