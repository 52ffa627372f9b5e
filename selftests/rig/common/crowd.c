// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <signal.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "selftests/rig/common/crowd.h"
#include "tools/common/device.h"

/* One thread answers for the whole crowd, which is slow on the debug kernel. */
uint32_t crowd_setup_timeout_ms(void)
{
	if (getenv("IBX_TEST_SLOW"))
		return 60000;
	return 20000;
}

static void serve(struct crowd *crowd, int epoll)
{
	for (;;) {
		struct ibx_channel_event event;
		struct epoll_event ready;

		if (epoll_wait(epoll, &ready, 1, -1) != 1)
			continue;
		while (ibx_endpoint_poll(ready.data.ptr, &event, 1, 0) == 1)
			crowd->nr_received += event.type == IBX_CHANNEL_RECEIVED && !event.status &&
					      event.byte_len == sizeof(struct note);
	}
}

static void run(struct crowd *crowd, const char *device, const char *address, uint32_t keepalive_ms)
{
	struct ibx_hints hints = { .flags = RAI_PASSIVE,
				   .pd = ibv_alloc_pd(open_device_named(device)) };
	struct note *note = malloc(sizeof(*note));
	struct ibv_mr *mr = ibv_reg_mr(hints.pd, note, sizeof(*note), IBV_ACCESS_LOCAL_WRITE);
	struct ibv_sge sge = { (uintptr_t)note, sizeof(*note), mr->lkey };
	struct ibv_recv_wr wr = { .sg_list = &sge, .num_sge = 1 }, *bad;
	struct ibx_endpoint_attr attr = { .pd = hints.pd,
					  .max_peers = 1,
					  .max_sends = 1,
					  .max_sends_each = 1,
					  .max_receives = 1,
					  .setup_timeout_ms = crowd_setup_timeout_ms(),
					  .keepalive_ms = keepalive_ms };
	int epoll = epoll_create1(0);
	struct rdma_addrinfo *found;

	CHECK(!ibx_getaddrinfo(address, "0", &hints, &found));
	attr.address = found->ai_src_addr;
	for (int i = 0; i < crowd->size; i++) {
		struct ibx_endpoint *endpoint = ibx_create_endpoint(&attr, sizeof(attr));
		struct epoll_event interest = { .events = EPOLLIN, .data.ptr = endpoint };
		struct ibx_endpoint_info info;

		CHECK(endpoint && !ibx_endpoint_add_srq(endpoint, 1, 1));
		CHECK(!ibv_post_srq_recv(ibx_endpoint_srq(endpoint, 0), &wr, &bad));
		CHECK(!ibx_query_endpoint(endpoint, &info, sizeof(info)));
		CHECK(!epoll_ctl(epoll, EPOLL_CTL_ADD, ibx_endpoint_fd(endpoint), &interest));
		crowd->addresses[i] = info.address;
		crowd->nr_ready++;
	}
	serve(crowd, epoll);
}

/* It needs root, for the descriptors. */
struct crowd *crowd_gather(const char *device, const char *address, int size, uint32_t keepalive_ms)
{
	struct crowd *crowd = shared_memory(sizeof(*crowd) + size * sizeof(crowd->addresses[0]));
	struct rlimit files = { 65536, 65536 };
	int pid;

	crowd->size = size;
	pid = fork();
	if (!pid) {
		CHECK(!prctl(PR_SET_PDEATHSIG, SIGKILL) && !setrlimit(RLIMIT_NOFILE, &files));
		run(crowd, device, address, keepalive_ms);
	}
	crowd->pid = pid;
	for (int ready = 1; ready <= size; ready++)
		AWAIT(crowd->nr_ready >= ready);
	return crowd;
}

void crowd_greet(struct crowd *crowd, struct node *hub)
{
	for (int i = 0; i < crowd->size; i++)
		CHECK(!node_send(hub, node_peer(hub, &crowd->addresses[i]), 0, i));
	while (hub->sent + hub->flushed < crowd->size)
		node_step(hub, 1000);
}

void crowd_disperse(struct crowd *crowd)
{
	kill(crowd->pid, SIGKILL);
	child_status(crowd->pid);
}
