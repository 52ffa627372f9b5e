/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Two ends of a connection through the ucm nodes. */
#ifndef TESTS_CM_H
#define TESTS_CM_H

#include <infiniband/annex.h>

#include "selftests/rig/common/machine.h"

#define ATTR_REQ 0x10
#define ATTR_REP 0x13
#define ATTR_RTU 0x14
#define ATTR_DREQ 0x15
#define ATTR_SIDR_REQ 0x17

struct cm_link {
	struct ibv_context *client_context;
	struct ibv_context *server_context;
	struct ibx_cm_id client;
	struct ibx_cm_id listener;
	/* Set by cm_request(). */
	struct ibx_cm_id server;
	/* They name made-up QPs, which needs root. */
	struct ibx_cm_message req;
	struct ibx_cm_message rep;
};

/* The GID of an IPv4 or IPv6 address. */
union ibv_gid gid_of_address(const char *text);
struct ibx_cm_terms made_up_terms(void);

/* From @device to itself, at @address. */
void cm_link_open_roce(struct cm_link *link, const char *device, const char *address);
void cm_link_open_rxe(struct cm_link *link);
/* From hca1 to hca2 of the test fabric. */
void cm_link_open_fabric(struct cm_link *link);
void cm_link_close(struct cm_link *link);

/* The next event on @id's descriptor must be of this type. */
struct ibx_cm_event cm_expect(struct ibx_cm_id id, enum ibx_cm_event_type type);
void cm_expect_nothing(struct ibx_cm_id id, int timeout_ms);
void cm_await_readable(struct ibx_cm_id id);

/* These take the handshake up to a REQ that was read, a REP that was read, and its end. */
struct ibx_cm_event cm_request(struct cm_link *link);
void cm_reply(struct cm_link *link);
void cm_connect(struct cm_link *link);

struct cm_qp {
	struct ibv_qp *qp;
	struct ibv_mr *mr;
	uint8_t buffer[4096];
};

void cm_qp_create(struct cm_qp *end, struct ibv_context *context, enum ibv_qp_type type);
void cm_qp_receive(struct cm_qp *end);
void cm_qp_send(struct cm_qp *end, uint32_t length);
struct ibv_wc cm_qp_complete(struct cm_qp *end);
/* Sends random bytes, and checks that they arrive. */
void cm_qp_check_transfer(struct cm_qp *from, struct cm_qp *to, uint32_t length);
/* Connects the two QPs through @link. */
void cm_connect_qps(struct cm_link *link, struct cm_qp *client, struct cm_qp *server);

#endif
