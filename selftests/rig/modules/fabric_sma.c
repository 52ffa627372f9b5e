// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The subnet management agents of the HCAs and of the switch, and their links. */
#include "fabric.h"

#define GUID_BASE 0x0200000000001000ULL
#define PHYS_POLLING 2
#define PHYS_LINK_UP 5
#define CLIENT_REREGISTER 0x80
#define TRAP_LINK_CHANGE 128
#define SWITCH_STATE_BYTE 11
#define SWITCH_PORT_CHANGED 0x04

struct fabric_port fabric_switch_ports[NR_HCAS + 1];
/* Room for 64 LIDs and 4096 groups. */
static u8 switch_info[IB_SMP_DATA_SIZE] = { [1] = 64, [4] = 0x10 };
static u8 forwarding_table[IB_SMP_DATA_SIZE];

static void set_state(struct fabric_port *port, u8 state)
{
	port->info.linkspeed_portstate = 1 << 4 | state;
	port->info.portphysstate_linkdown =
		(state == IB_PORT_DOWN ? PHYS_POLLING : PHYS_LINK_UP) << 4 | PHYS_POLLING;
}

static void init_port(struct fabric_port *port, u64 guid, u32 capabilities)
{
	port->guid = guid;
	port->pkeys[0] = cpu_to_be16(IB_DEFAULT_PKEY_FULL);
	port->info = (struct ib_port_info){
		.gid_prefix = cpu_to_be64(0xfe80000000000000ULL),
		.cap_mask = cpu_to_be32(capabilities),
		.link_width_enabled = IB_WIDTH_4X,
		.link_width_supported = IB_WIDTH_4X,
		.link_width_active = IB_WIDTH_4X,
		.linkspeedactive_enabled = 0x11,
		.neighbormtu_mastersmsl = IB_MTU_2048 << 4,
		.vlcap_inittype = 1 << 4,
		.inittypereply_mtucap = IB_MTU_2048,
		.operationalvl_pei_peo_fpi_fpo = 1 << 4,
		.guid_cap = 1,
	};
	set_state(port, IB_PORT_INIT);
}

void fabric_init_ports(void)
{
	int i;

	for (i = 0; i <= NR_HCAS; i++)
		init_port(&fabric_switch_ports[i], GUID_BASE + 0x100, i ? 0 : IB_PORT_TRAP_SUP);
	set_state(&fabric_switch_ports[0], IB_PORT_ACTIVE);
	for (i = 0; i < NR_HCAS; i++)
		init_port(&fabric_hcas[i].port, GUID_BASE + i,
			  IB_PORT_TRAP_SUP | IB_PORT_CAP_MASK_NOTICE_SUP | IB_PORT_CLIENT_REG_SUP);
}

void fabric_set_link(struct fabric_hca *hca, bool up)
{
	if (up == (port_state(&hca->port) != IB_PORT_DOWN))
		return;

	set_state(&hca->port, up ? IB_PORT_INIT : IB_PORT_DOWN);
	set_state(&fabric_switch_ports[hca - fabric_hcas + 1], port_state(&hca->port));
	if (!up)
		fabric_raise(hca, IB_EVENT_PORT_ERR);
	switch_info[SWITCH_STATE_BYTE] |= SWITCH_PORT_CHANGED;
	fabric_send_trap(&fabric_switch_ports[0], TRAP_LINK_CHANGE);
}

/* As mlx5, it raises no event when only the SM's LID changes. */
static void set_port_info(struct fabric_hca *hca, struct fabric_port *port,
			  const struct ib_port_info *wanted)
{
	u8 state = wanted->linkspeed_portstate & 0xf;
	struct ib_port_info *info = &port->info;

	if (info->lid != wanted->lid)
		fabric_raise(hca, IB_EVENT_LID_CHANGE);
	if (wanted->clientrereg_resv_subnetto & CLIENT_REREGISTER)
		fabric_raise(hca, IB_EVENT_CLIENT_REREGISTER);

	info->gid_prefix = wanted->gid_prefix;
	info->lid = wanted->lid;
	info->sm_lid = wanted->sm_lid;
	info->neighbormtu_mastersmsl = wanted->neighbormtu_mastersmsl;
	info->vlstallcnt_hoqlife = wanted->vlstallcnt_hoqlife;
	info->clientrereg_resv_subnetto = wanted->clientrereg_resv_subnetto & ~CLIENT_REREGISTER;
	info->localphyerrors_overrunerrors = wanted->localphyerrors_overrunerrors;

	if (!state || state == port_state(port) || port_state(port) == IB_PORT_DOWN)
		return;
	set_state(port, max_t(u8, state, IB_PORT_INIT));
	if (state == IB_PORT_ACTIVE)
		fabric_raise(hca, IB_EVENT_PORT_ACTIVE);
}

static int answer_port_info(struct fabric_hca *hca, u8 in_port, struct ib_smp *smp)
{
	u32 number = be32_to_cpu(smp->attr_mod) & 0xff;
	struct ib_port_info *info = (struct ib_port_info *)smp->data;
	struct fabric_port *port;

	if (number > (hca ? 1 : NR_HCAS))
		return IB_MGMT_MAD_STATUS_INVALID_ATTRIB_VALUE;

	port = hca ? &hca->port : &fabric_switch_ports[number];
	if (smp->method == IB_MGMT_METHOD_SET)
		set_port_info(hca, port, info);
	memset(smp->data, 0, sizeof(smp->data));
	*info = port->info;
	info->local_port_num = in_port;
	return 0;
}

static void answer_node_info(struct fabric_hca *hca, u8 in_port, struct ib_smp *smp)
{
	__be64 guid = cpu_to_be64(hca ? hca->port.guid : fabric_switch_ports[0].guid);

	*(struct ib_node_info *)smp->data = (struct ib_node_info){
		.base_version = 1,
		.class_version = 1,
		.node_type = hca ? RDMA_NODE_IB_CA : RDMA_NODE_IB_SWITCH,
		.num_ports = hca ? 1 : NR_HCAS,
		.sys_guid = guid,
		.node_guid = guid,
		.port_guid = guid,
		.partition_cap = cpu_to_be16(NR_PKEYS),
		.local_port_num = in_port,
	};
}

static void answer_switch_info(struct ib_smp *smp)
{
	u8 changed = switch_info[SWITCH_STATE_BYTE] & SWITCH_PORT_CHANGED;

	/* From the table's top to the lifetime. Writing 1 clears the flag. */
	if (smp->method == IB_MGMT_METHOD_SET) {
		memcpy(switch_info + 6, smp->data + 6, SWITCH_STATE_BYTE - 6);
		switch_info[SWITCH_STATE_BYTE] = (smp->data[SWITCH_STATE_BYTE] & 0xf8) |
						 (changed & ~smp->data[SWITCH_STATE_BYTE]);
	}
	memcpy(smp->data, switch_info, sizeof(switch_info));
}

/* Returns whether a Set changed the table. */
static bool answer_table(struct ib_smp *smp, void *table)
{
	bool changes = smp->method == IB_MGMT_METHOD_SET &&
		       memcmp(table, smp->data, sizeof(smp->data));

	if (changes)
		memcpy(table, smp->data, sizeof(smp->data));
	memcpy(smp->data, table, sizeof(smp->data));
	return changes;
}

static int answer(struct fabric_hca *hca, u8 in_port, struct ib_smp *smp)
{
	if (smp->attr_id == IB_SMP_ATTR_PORT_INFO)
		return answer_port_info(hca, in_port, smp);

	if (smp->attr_id == IB_SMP_ATTR_NODE_INFO) {
		answer_node_info(hca, in_port, smp);
	} else if (smp->attr_id == IB_SMP_ATTR_NODE_DESC) {
		strscpy(smp->data, hca ? "test HCA" : "test switch", sizeof(smp->data));
	} else if (smp->attr_id == IB_SMP_ATTR_PKEY_TABLE) {
		if (answer_table(smp, hca ? hca->port.pkeys : fabric_switch_ports[0].pkeys))
			fabric_raise(hca, IB_EVENT_PKEY_CHANGE);
	} else if (!hca && smp->attr_id == IB_SMP_ATTR_SWITCH_INFO) {
		answer_switch_info(smp);
	} else if (!hca && smp->attr_id == IB_SMP_ATTR_LINEAR_FORWARD_TABLE) {
		answer_table(smp, forwarding_table);
	} else if (hca || smp->attr_id != IB_SMP_ATTR_MCAST_FORWARD_TABLE) {
		return IB_MGMT_MAD_STATUS_UNSUPPORTED_METHOD_ATTRIB;
	}
	return 0;
}

/* Turns a request into its response, unless it is for an SM. The switch is the NULL @hca. */
bool fabric_answer_smp(struct fabric_hca *hca, u8 in_port, struct ib_smp *smp)
{
	lockdep_assert_held(&fabric_lock);
	if ((smp->method != IB_MGMT_METHOD_GET && smp->method != IB_MGMT_METHOD_SET) ||
	    smp->attr_id == IB_SMP_ATTR_SM_INFO)
		return false;

	smp->status = cpu_to_be16(answer(hca, in_port, smp));
	smp->method = IB_MGMT_METHOD_GET_RESP;
	if (smp->mgmt_class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE)
		smp->status |= IB_SMP_DIRECTION;
	return true;
}
