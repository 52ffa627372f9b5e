// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * A pre-fork echo server. Its workers share one QP, and are killed and replaced
 * one by one while the client, an ordinary verbs program, goes on sending.
 *
 *   prefork_echo serve DEVICE ADDRESS
 *   prefork_echo call ADDRESS COUNT
 *
 *   cc prefork_echo.c $(pkg-config --cflags --libs libibannex librdmacm)
 */
#include <err.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <infiniband/annex.h>
#include <rdma/rdma_verbs.h>

#define PORT "18516"
#define WORKERS 4
#define WINDOW 8
/* With room for those that workers have yet to post again. */
#define SLOTS 64
#define SIZE 64
#define TRY(call) checked(call, #call)

/* IDs mean the same to every member. */
static int qp, cq, mr;

static int checked(int result, const char *call)
{
	if (result < 0)
		errx(1, "%s: %s", call, ibx_last_error());
	return result;
}

static void receive_into(struct ibx_group *group, uint64_t slot)
{
	struct ibx_sge sge = { slot * SIZE, SIZE, mr };

	ibx_group_post_recv(group, qp, &(struct ibx_recv_wr){ slot, NULL, &sge, 1 }, NULL);
}

/* Any worker takes the next step for a slot, whoever took the last. */
static void step(struct ibx_group *group, const struct ibx_wc *wc)
{
	struct ibx_sge sge = { wc->wr_id * SIZE, wc->byte_len, mr };
	struct ibx_send_wr echo = { .wr_id = wc->wr_id,
				    .sg_list = &sge,
				    .num_sge = 1,
				    .opcode = IBV_WR_SEND,
				    .send_flags = IBV_SEND_SIGNALED };

	if (wc->status)
		return;
	if (wc->opcode == IBV_WC_RECV)
		ibx_group_post_send(group, qp, &echo, NULL);
	else
		receive_into(group, wc->wr_id);
}

static pid_t start_worker(struct ibx_group *parent)
{
	struct pollfd wake = { .events = POLLIN };
	struct ibx_group *group;
	pid_t pid = TRY(fork());
	struct ibx_wc wc;

	if (pid)
		return pid;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	group = ibx_join_group(ibx_group_fd(parent));
	ibx_leave_group(parent);
	wake.fd = TRY(ibx_group_wait_fd(group, cq));
	/* A step's post acknowledges its completion. Until then, our death gives that to another. */
	for (;;) {
		if (TRY(ibx_group_borrow(group, cq, 1, &wc, IBX_ACK_BY_POST)))
			step(group, &wc);
		else
			poll(&wake, 1, -1);
	}
}

static struct ibx_group *accept_client(const char *name, const struct sockaddr *address)
{
	struct ibv_device **device = ibv_get_device_list(NULL);
	struct ibx_group *group;
	int listener;

	while (device && *device && strcmp(ibv_get_device_name(*device), name))
		device++;
	if (!device || !*device)
		errx(1, "no RDMA device is named %s", name);
	group = ibx_create_group(ibv_open_device(*device));
	if (!group)
		errx(1, "cannot make a group: %s", ibx_last_error());

	mr = TRY(ibx_group_alloc_buffer(group, SLOTS * SIZE, IBV_ACCESS_LOCAL_WRITE, 0));
	cq = TRY(ibx_group_create_cq(group, SLOTS, 0));
	/* With an older module, this fails here and not in every worker. */
	TRY(ibx_group_borrow(group, cq, 0, NULL, 0));
	qp = TRY(ibx_group_create_qp(group,
				     &(struct ibx_qp_init_attr){ cq, cq, 0, SLOTS, SLOTS, 1 }, 0));
	for (int slot = 0; slot < SLOTS; slot++)
		receive_into(group, slot);
	listener = TRY(ibx_group_listen(group, address, 1, 0));
	warnx("listening");
	TRY(ibx_group_accept(group, TRY(ibx_group_get_request(group, listener, -1)), qp, NULL, 0));
	return group;
}

static void serve(const char *device, const struct sockaddr *address)
{
	struct ibx_group *group = accept_client(device, address);
	struct ibx_object state = {};
	pid_t workers[WORKERS];
	int replaced;

	for (int i = 0; i < WORKERS; i++)
		workers[i] = start_worker(group);
	for (replaced = 0; state.state != IBX_OBJECT_CLOSED; replaced++) {
		usleep(50000);
		kill(workers[replaced % WORKERS], SIGKILL);
		waitpid(workers[replaced % WORKERS], NULL, 0);
		workers[replaced % WORKERS] = start_worker(group);
		TRY(ibx_group_query(group, qp, &state, sizeof(state)));
	}
	for (int i = 0; i < WORKERS; i++)
		kill(workers[i], SIGKILL);
	while (wait(NULL) > 0)
		continue;
	printf("replaced %d workers\n", replaced);
}

/* Echoes may come in any order, so it checks their sum. */
static void call(struct rdma_addrinfo *server, long count)
{
	struct ibv_qp_init_attr attr = { .cap = { WINDOW, WINDOW, 1, 1, 0 }, .sq_sig_all = 1 };
	static long out, in[WINDOW];
	struct ibv_mr *out_mr, *in_mr;
	struct rdma_cm_id *id;
	struct ibv_wc wc;
	long sum = 0;

	if (rdma_create_ep(&id, server, NULL, &attr) || rdma_connect(id, NULL))
		err(1, "cannot connect");
	/* siw replies before it starts to read, and what it is sent in between lies unread. */
	if (id->verbs->device->transport_type == IBV_TRANSPORT_IWARP)
		usleep(250000);
	out_mr = rdma_reg_msgs(id, &out, sizeof(out));
	in_mr = rdma_reg_msgs(id, in, sizeof(in));
	for (long next = 0; out_mr && in_mr && next < count + WINDOW; next++) {
		long *slot = &in[next % WINDOW];

		if (next >= WINDOW && (rdma_get_recv_comp(id, &wc) != 1 || wc.status))
			errx(1, "an echo is missing");
		sum += *slot;
		out = next;
		if (next < count && (rdma_post_recv(id, NULL, slot, sizeof(*slot), in_mr) ||
				     rdma_post_send(id, NULL, &out, sizeof(out), out_mr, 0) ||
				     rdma_get_send_comp(id, &wc) != 1 || wc.status))
			errx(1, "cannot send");
	}
	if (sum != count * (count - 1) / 2)
		errx(1, "the echoes are wrong");
	printf("%ld messages came back\n", count);
	rdma_disconnect(id);
}

int main(int argc, char **argv)
{
	struct rdma_addrinfo hints = { .ai_port_space = RDMA_PS_TCP }, *address;
	int serving = argc == 4 && !strcmp(argv[1], "serve");

	if (!serving && (argc != 4 || strcmp(argv[1], "call") || atol(argv[3]) < 1))
		errx(2, "usage: prefork_echo serve DEVICE ADDRESS | call ADDRESS COUNT");
	hints.ai_flags = serving ? RAI_PASSIVE : 0;
	if (rdma_getaddrinfo(argv[2 + serving], PORT, &hints, &address))
		errx(1, "%s is not an address", argv[2 + serving]);

	if (serving)
		serve(argv[2], address->ai_src_addr);
	else
		call(address, atol(argv[3]));
	return 0;
}
