// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

#include "selftests/rig/common/channel.h"
#include "tools/common/device.h"

struct ibx_endpoint_info node_info(struct node *node)
{
	struct ibx_endpoint_info info;

	CHECK(!ibx_query_endpoint(node->endpoint, &info, sizeof(info)));
	return info;
}

struct node *node_open(const char *device, const char *address, int port,
		       struct ibx_endpoint_attr attr)
{
	struct node *node = calloc(1, sizeof(*node));
	struct ibx_hints hints = { .flags = RAI_PASSIVE,
				   .pd = ibv_alloc_pd(open_device_named(device)) };
	struct rdma_addrinfo *found = NULL;
	char service[8];

	snprintf(service, sizeof(service), "%d", port);
	AWAIT(!address || !ibx_getaddrinfo(address, service, &hints, &found));
	attr.pd = hints.pd;
	attr.address = found ? found->ai_src_addr : NULL;
	/* Emulation is slow, and at times stands still. */
	attr.keepalive_ms = attr.keepalive_ms ?: 15000;
	attr.setup_timeout_ms = attr.setup_timeout_ms ?: 120000;
	attr.max_peers = attr.max_peers ?: 16;
	node->endpoint = ibx_create_endpoint(&attr, sizeof(attr));
	node->mr = ibv_reg_mr(attr.pd, node, sizeof(*node), IBV_ACCESS_LOCAL_WRITE);
	CHECK(node->endpoint && node->mr);
	node->address = node_info(node).address;
	ibx_freeaddrinfo(found);
	return node;
}

static void receive(struct node *node, uint32_t srq, uint32_t buffer)
{
	struct ibv_sge sge = { (uintptr_t)&node->in[buffer], sizeof(struct note), node->mr->lkey };
	struct ibv_recv_wr wr = { .wr_id = (uint64_t)srq << 32 | buffer,
				  .sg_list = &sge,
				  .num_sge = 1 },
			   *bad;

	CHECK(buffer < NODE_BUFFERS &&
	      !ibv_post_srq_recv(ibx_endpoint_srq(node->endpoint, srq), &wr, &bad));
}

void node_add_srqs(struct node *node, int count, int depth)
{
	while (count--) {
		int srq = ibx_endpoint_add_srq(node->endpoint, depth, 1);

		CHECK(srq >= 0);
		for (int i = 0; i < depth; i++)
			receive(node, srq, node->nr_in++);
	}
}

struct ibx_peer *node_peer(struct node *node, const struct sockaddr_storage *address)
{
	struct ibx_peer *peer = ibx_endpoint_peer(node->endpoint, (const struct sockaddr *)address);

	CHECK(peer);
	return peer;
}

static uint32_t sum_of(const struct note *note)
{
	return ~(note->from * 1000003 + note->srq * 1009 + note->number);
}

int node_send(struct node *node, struct ibx_peer *peer, uint32_t srq, uint32_t number)
{
	struct note *note = &node->out[node->nr_out++ % NODE_BUFFERS];
	struct ibv_sge sge = { (uintptr_t)note, sizeof(*note), node->mr->lkey };
	struct ibv_send_wr wr = { .wr_id = number,
				  .sg_list = &sge,
				  .num_sge = 1,
				  .opcode = IBV_WR_SEND,
				  .send_flags = IBV_SEND_SIGNALED };

	*note = (struct note){ node->name, srq, number, 0 };
	note->sum = sum_of(note);
	return ERROR_OF(ibx_peer_send(peer, srq, &wr, NULL));
}

bool node_step(struct node *node, int timeout_ms)
{
	struct ibx_channel_event event;
	int count = ibx_endpoint_poll(node->endpoint, &event, 1, timeout_ms);

	CHECK(count >= 0);
	if (!count)
		return false;

	node->sent += event.type == IBX_CHANNEL_SENT && !event.status;
	node->flushed += event.type == IBX_CHANNEL_SENT && event.status;
	node->ups += event.type == IBX_CHANNEL_UP;
	node->downs += event.type == IBX_CHANNEL_DOWN;
	node->error = event.error ?: node->error;
	node->last_peer = event.peer;
	if (event.type == IBX_CHANNEL_RECEIVED && !event.status) {
		node->last = node->in[(uint32_t)event.wr_id];
		CHECK(event.byte_len == sizeof(node->last) &&
		      node->last.sum == sum_of(&node->last));
		/* Another process's SRQ has another index there. */
		CHECK(node->last.srq == event.wr_id >> 32 || !node->address.ss_family);
		receive(node, event.wr_id >> 32, event.wr_id);
		node->received++;
	}
	return true;
}

void nodes_run(struct node *a, struct node *b, int tries)
{
	struct pollfd fds[] = { { ibx_endpoint_fd(a->endpoint), POLLIN, 0 },
				{ b ? ibx_endpoint_fd(b->endpoint) : -1, POLLIN, 0 } };
	bool worked = node_step(a, 0);

	CHECK(tries < 100000);
	worked |= b && node_step(b, 0);
	/* Some conditions change in the absence of any event. */
	if (!worked)
		poll(fds, 2, 200);
}
