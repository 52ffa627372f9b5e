/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Test only: software InfiniBand HCAs, each on one port of one switch. They carry MADs alone. */
#ifndef IBX_FABRIC_H
#define IBX_FABRIC_H

#include <rdma/ib_mad.h>
#include <rdma/ib_smi.h>
#include <rdma/ib_verbs.h>

#define NR_HCAS 4
#define NR_PKEYS 32
#define RING_SIZE 2048
#define TRAP_CAPABILITY_CHANGE 144

struct fabric_port {
	struct ib_port_info info;
	__be16 pkeys[NR_PKEYS];
	u64 guid;
};

struct fabric_receive {
	struct ib_cqe *cqe;
	void *buffer;
};

struct fabric_qp {
	struct ib_qp ibqp;
	struct fabric_receive *receives;
	unsigned int posted;
	unsigned int used;
};

struct fabric_hca {
	struct fabric_port port;
	/* NULL while the device is removed. */
	struct ib_device *ibdev;
	struct fabric_qp *qps[2];
	/* So many MADs, to or from this HCA, are lost next: of an SA method, or a CM attribute. */
	unsigned int losses;
	u8 lost_class;
	u8 lost_kind;
	unsigned int sa_requests;
	/* If not 0, the status that the SA seems to give to its queries for subscriptions. */
	u16 query_status;
};

struct fabric_packet {
	struct ib_mad mad;
	u16 slid;
	u16 dlid;
	u8 qp;
};

/* Covers the whole fabric. A packet is delivered within the call that sends it. */
extern spinlock_t fabric_lock;
extern struct fabric_hca fabric_hcas[NR_HCAS];

static inline u8 port_state(const struct fabric_port *port)
{
	return port->info.linkspeed_portstate & 0xf;
}

/* fabric_hca.c */
int fabric_add_hca(struct fabric_hca *hca);
void fabric_remove_hca(struct fabric_hca *hca);
void fabric_receive(struct fabric_hca *hca, const struct fabric_packet *packet);
void fabric_raise(struct fabric_hca *hca, enum ib_event_type type);

/* fabric_switch.c */
void fabric_send(struct fabric_hca *from, struct fabric_packet *packet);
void fabric_send_trap(const struct fabric_port *issuer, u16 trap);

/* fabric_sma.c */
extern struct fabric_port fabric_switch_ports[NR_HCAS + 1];
void fabric_init_ports(void);
void fabric_set_link(struct fabric_hca *hca, bool up);
bool fabric_answer_smp(struct fabric_hca *hca, u8 in_port, struct ib_smp *smp);

#endif
