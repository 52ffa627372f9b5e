// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* share RXE | SIW: a shared QP against a native one, and against handing requests to an owner. */
#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "selftests/rig/common/near.h"
#include "selftests/bench/measure.h"

#define SIZE 64
#define WINDOW 32
#define MESSAGES 1024
#define WORKERS 4

static struct shared shared;
/* The same through ordinary verbs, on a shared context. */
static struct near_end near;
/* Two ordinary ends, connected to each other. */
static struct far_end native, native_peer;

/* A way to post one signalled request, and to take up to @most completions. */
struct way {
	void (*post)(enum ibv_wr_opcode opcode);
	int (*poll)(int most);
	struct far_end *peer;
};

static void native_post(enum ibv_wr_opcode opcode)
{
	far_post(&native, opcode, 0, SIZE, (uintptr_t)native_peer.bytes, native_peer.mr->rkey);
}

static int poll_cq(struct ibv_cq *cq, int most)
{
	struct ibv_wc wcs[WINDOW];
	int count = ibv_poll_cq(cq, most, wcs);

	MUST(count >= 0 && (!count || !wcs[count - 1].status));
	return count;
}

static int native_poll(int most)
{
	return poll_cq(native.cq, most);
}

static void group_post(enum ibv_wr_opcode opcode)
{
	MUST(!shared_post(&shared, opcode, (struct ibx_sge){ 0, SIZE, shared.mr },
			  IBV_SEND_SIGNALED));
}

static int group_poll(int most)
{
	struct ibx_wc wcs[WINDOW];
	int count = ibx_group_poll_cq(shared.group, shared.cq, most, wcs);

	MUST(count >= 0 && (!count || !wcs[count - 1].status));
	return count;
}

static void context_post(enum ibv_wr_opcode opcode)
{
	MUST(!near_post(&near, opcode, 0, SIZE, IBV_SEND_SIGNALED));
}

static int context_poll(int most)
{
	return poll_cq(near.cq, most);
}

static const struct way by_context = { context_post, context_poll, &near.far };
static const struct way by_verbs = { native_post, native_poll, &native_peer };
static const struct way by_group = { group_post, group_poll, &shared.far };

/* The drivers' threads need the one CPU too. */
static void complete(const struct way *way, int count)
{
	while ((count -= way->poll(count)))
		sched_yield();
}

/* SENDs @window at a time, each by its own call, and waits until both ends are done with them. */
static double microseconds_each(const struct way *way, int window)
{
	double samples[SAMPLES];

	for (int i = 0; i < SAMPLES; i++) {
		double start = now();

		for (int sent = 0; sent < MESSAGES; sent += window) {
			for (int j = 0; j < window; j++)
				far_receive(way->peer, 0, SIZE);
			for (int j = 0; j < window; j++)
				way->post(IBV_WR_SEND);
			for (int left = window; (left -= poll_cq(way->peer->cq, left));)
				sched_yield();
			complete(way, window);
		}
		samples[i] = (now() - start) / MESSAGES;
	}
	return median(samples, SAMPLES);
}

/* How many requests each worker has outstanding. It makes each by a call of its own. */
static int in_flight;

static void work_in_group(__attribute__((unused)) int sock)
{
	for (int sent = 0; sent < MESSAGES; sent += in_flight) {
		for (int i = 0; i < in_flight; i++)
			group_post(IBV_WR_RDMA_WRITE);
		complete(&by_group, in_flight);
	}
}

static void work_through_owner(int sock)
{
	char request[SIZE] = {};

	for (int sent = 0; sent < MESSAGES; sent += in_flight) {
		for (int i = 0; i < in_flight; i++)
			MUST(write(sock, request, SIZE) == SIZE);
		for (int i = 0; i < in_flight; i++)
			MUST(read(sock, request, 1) == 1);
	}
}

/* Posts what the workers have asked for, and tells them of each completion. */
static void own_the_qp(struct pollfd *workers)
{
	for (int served = 0; served < WORKERS * MESSAGES;) {
		int count = 0, asking[WINDOW];

		MUST(poll(workers, WORKERS, -1) > 0);
		for (int i = 0; i < WORKERS; i++) {
			for (int n = 0;
			     workers[i].revents && n < in_flight &&
			     recv(workers[i].fd, native.bytes, SIZE, MSG_DONTWAIT) == SIZE;
			     n++) {
				native_post(IBV_WR_RDMA_WRITE);
				asking[count++] = workers[i].fd;
			}
		}
		complete(&by_verbs, count);
		for (int i = 0; i < count; i++, served++)
			MUST(write(asking[i], "", 1) == 1);
	}
}

struct worker {
	int pid;
	/* Over this it is told to start, and tells that it is done. */
	int orders;
};

/* Returns the socket on which the worker asks an owner to post. */
static int start_worker(struct worker *worker, void (*work)(int sock))
{
	int orders[2], requests[2];
	char byte;

	MUST(!socketpair(AF_UNIX, SOCK_SEQPACKET, 0, orders));
	MUST(!socketpair(AF_UNIX, SOCK_SEQPACKET, 0, requests));
	*worker = (struct worker){ .pid = fork(), .orders = orders[0] };
	MUST(worker->pid >= 0);
	if (!worker->pid) {
		while (read(orders[1], &byte, 1) == 1) {
			work(requests[1]);
			MUST(write(orders[1], "", 1) == 1);
		}
		_exit(0);
	}
	close(orders[1]);
	close(requests[1]);
	return requests[0];
}

/* The workers outlive the samples, because forking and ending them is no part of a rate. */
static double rate_of_workers(void (*work)(int sock))
{
	struct pollfd requests[WORKERS];
	struct worker workers[WORKERS];
	double samples[SAMPLES];
	char byte;

	for (int i = 0; i < WORKERS; i++)
		requests[i] =
			(struct pollfd){ .fd = start_worker(&workers[i], work), .events = POLLIN };

	for (int sample = 0; sample < SAMPLES; sample++) {
		double start = now();

		for (int i = 0; i < WORKERS; i++)
			MUST(write(workers[i].orders, "", 1) == 1);
		if (work == work_through_owner)
			own_the_qp(requests);
		for (int i = 0; i < WORKERS; i++)
			MUST(read(workers[i].orders, &byte, 1) == 1);
		samples[sample] = WORKERS * MESSAGES / (now() - start) * 1e3;
	}

	for (int i = 0; i < WORKERS; i++) {
		MUST(!shutdown(workers[i].orders, SHUT_WR) && !child_status(workers[i].pid));
		close(workers[i].orders);
		close(requests[i].fd);
	}
	return median(samples, SAMPLES);
}

/* Makes a new connection between the native ends, with QPs of the shared one's size. */
static double connect_natively(void)
{
	double start = now();

	far_connect(&native, ntohs(native_peer.address.sin_port), NULL);
	far_expect(&native_peer, RDMA_CM_EVENT_CONNECT_REQUEST);
	far_accept(&native_peer, NULL);
	far_expect(&native, RDMA_CM_EVENT_ESTABLISHED);
	far_expect(&native_peer, RDMA_CM_EVENT_ESTABLISHED);
	return now() - start;
}

static double join(void)
{
	double start = now(), took;
	struct ibx_group *member = ibx_join_group(ibx_group_fd(shared.group));

	MUST(object_of(member, shared.qp).state == IBX_OBJECT_READY);
	took = now() - start;
	ibx_leave_group(member);
	return took;
}

static double median_of(double (*measure)(void))
{
	double samples[SAMPLES];

	for (int i = 0; i < SAMPLES; i++)
		samples[i] = measure();
	return median(samples, SAMPLES);
}

int main(int argc, char **argv)
{
	const char *device, *address;

	MUST(argc == 2);
	device = machine(argv[1]);
	shared_open(&shared, argv[1]);
	address = machine(shared.is_rxe ? "RXE_ADDRESS" : "SIW_ADDRESS");
	far_listen(&native, address);
	far_listen(&native_peer, address);

	report(device, "making a connection / joining a group", median_of(connect_natively),
	       median_of(join), "us", AT_LEAST, 10);
	report(device, "message rate: shared QP / native",
	       1e3 / microseconds_each(&by_group, WINDOW),
	       1e3 / microseconds_each(&by_verbs, WINDOW), "/ms", AT_LEAST, 0.9);
	report(device, "latency: shared QP / native", microseconds_each(&by_group, 1),
	       microseconds_each(&by_verbs, 1), "us", AT_MOST, 1.2);
	in_flight = WINDOW / WORKERS;
	report(device, "rate of four processes: shared QP / through an owner",
	       rate_of_workers(work_in_group), rate_of_workers(work_through_owner), "/ms", AT_LEAST,
	       1.5);
	in_flight = 1;
	report(device, "the same, each waiting for each request", rate_of_workers(work_in_group),
	       rate_of_workers(work_through_owner), "/ms", FOR_INFORMATION, 0);

	near_open(&near, argv[1], true);
	near_connect(&near, near_qp_attr(&near, SHARE_DEPTH));
	report(device, "message rate: shared context / native",
	       1e3 / microseconds_each(&by_context, WINDOW),
	       1e3 / microseconds_each(&by_verbs, WINDOW), "/ms", AT_LEAST, 0.95);
	report(device, "latency: shared context / native", microseconds_each(&by_context, 1),
	       microseconds_each(&by_verbs, 1), "us", shared.is_rxe ? AT_MOST : FOR_INFORMATION,
	       1.1);
	return 0;
}
