/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* An endpoint with its buffers, which sends numbered messages and checks those that it gets. */
#ifndef TESTS_CHANNEL_H
#define TESTS_CHANNEL_H

#include <infiniband/annex.h>

#include "selftests/rig/common/machine.h"

#define NODE_BUFFERS 2048

struct note {
	uint32_t from, srq, number, sum;
};

struct node {
	uint32_t name;
	struct ibx_endpoint *endpoint;
	struct sockaddr_storage address;
	struct ibv_mr *mr;
	struct note in[NODE_BUFFERS], out[NODE_BUFFERS];
	uint32_t nr_in, nr_out;
	/* What it has seen. */
	int sent, flushed, received, ups, downs, error;
	struct note last;
	struct ibx_peer *last_peer;
};

/* Fills in the PD and the address. @port may be 0. */
struct node *node_open(const char *device, const char *address, int port,
		       struct ibx_endpoint_attr attr);
void node_add_srqs(struct node *node, int count, int depth);
struct ibx_peer *node_peer(struct node *node, const struct sockaddr_storage *address);
/* Returns 0, or the errno. */
int node_send(struct node *node, struct ibx_peer *peer, uint32_t srq, uint32_t number);
/* Takes one event, and returns whether there was one. */
bool node_step(struct node *node, int timeout_ms);
/* Waits on the descriptors of both, and lets them work. @b may be NULL. */
void nodes_run(struct node *a, struct node *b, int tries);
#define RUN_UNTIL(a, b, condition)                           \
	do {                                                 \
		for (int tries_ = 0; !(condition); tries_++) \
			nodes_run(a, b, tries_);             \
	} while (0)
struct ibx_endpoint_info node_info(struct node *node);

#endif
