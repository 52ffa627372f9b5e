/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* A group with one QP, and an ordinary verbs program at its far end. */
#ifndef TESTS_SHARE_H
#define TESTS_SHARE_H

#include <infiniband/annex.h>
#include <rdma/rdma_cma.h>

#include "selftests/rig/common/machine.h"

#define SHARE_DEPTH 2048
#define SHARE_SIZE (256 * KiB)

struct far_end {
	struct rdma_event_channel *channel;
	struct rdma_cm_id *listener;
	struct sockaddr_in address;
	struct ibv_pd *pd;
	struct ibv_cq *cq;
	uint8_t *bytes;
	struct ibv_mr *mr;
	/* The latest connection. */
	struct rdma_cm_id *id;
};

void far_listen(struct far_end *far, const char *address);
/* These two start a connection, and far_expect() sees it stand. */
void far_accept(struct far_end *far, const char *data);
void far_connect(struct far_end *far, uint16_t port, const char *data);
/* Returns the start of the private data, until the next call. */
const char *far_expect(struct far_end *far, enum rdma_cm_event_type type);
void far_hang_up(struct rdma_cm_id *id);
void far_receive(struct far_end *far, uint64_t offset, uint32_t length);
void far_post(struct far_end *far, enum ibv_wr_opcode opcode, uint64_t offset, uint32_t length,
	      uint64_t remote_addr, uint32_t rkey);
struct ibv_wc far_complete(struct far_end *far);

struct shared {
	bool is_rxe;
	struct ibv_context *context;
	struct ibx_group *group;
	int cq, qp, mr;
	uint8_t *bytes;
	struct far_end far;
};

/* @driver is RXE or SIW. The first opens the device and the far end, and makes no group. */
void shared_prepare(struct shared *shared, const char *driver);
void shared_create_objects(struct shared *shared);
int shared_new_qp(struct shared *shared, int srq);
void shared_connect(struct shared *shared, int qp);
/* All of those. */
void shared_open(struct shared *shared, const char *driver);

struct ibx_object object_of(struct ibx_group *group, uint32_t id);
/* These two return 0, or the errno. The far end's memory is at the same offset. */
int shared_post(struct shared *shared, enum ibv_wr_opcode opcode, struct ibx_sge sge,
		unsigned int flags);
int shared_receive(struct shared *shared, uint32_t queue, struct ibx_sge sge);
struct ibx_wc shared_complete(struct shared *shared);
/* Skips events of other types. */
struct ibx_group_event expect_event(struct ibx_group *group, enum ibx_group_event_type type);
/* WRITEs random bytes, and checks that they land. */
void shared_check_write(struct shared *shared);
bool no_group_is_left(void);

#endif
