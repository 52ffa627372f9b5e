// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Sends one line over a channel. Neither end connects, accepts or makes a QP.
 *
 *   channel_hello DEVICE ADDRESS              waits at its own ADDRESS, and prints the line
 *   channel_hello DEVICE ADDRESS LINE         sends it to the peer at ADDRESS
 *
 *   cc channel_hello.c $(pkg-config --cflags --libs libibannex)
 */
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include <infiniband/annex.h>

#define PORT "18517"

static char line[256];

static void need(int holds, const char *what)
{
	if (!holds)
		errx(1, "cannot %s: %s", what, ibx_last_error());
}

static struct ibv_pd *open_pd(const char *name)
{
	struct ibv_device **device = ibv_get_device_list(NULL);
	struct ibv_context *context;
	struct ibv_pd *pd;

	while (device && *device && strcmp(ibv_get_device_name(*device), name))
		device++;
	if (!device || !*device)
		errx(1, "no RDMA device is named %s", name);
	context = ibv_open_device(*device);
	if (!context)
		err(1, "%s", name);
	pd = ibv_alloc_pd(context);
	if (!pd)
		err(1, "ibv_alloc_pd");
	return pd;
}

/* Polling also makes the connections. A failed send is followed by the channel's reason. */
static struct ibx_channel_event await(struct ibx_endpoint *endpoint,
				      enum ibx_channel_event_type type)
{
	struct ibx_channel_event event;

	do {
		need(ibx_endpoint_poll(endpoint, &event, 1, -1) == 1, "poll");
		if (event.type == IBX_CHANNEL_DOWN && type != IBX_CHANNEL_DOWN)
			errx(1, "the channel is down: %s", ibx_peer_strerror(event.error));
	} while (event.type != type || event.status);
	return event;
}

static void receive_line(struct ibx_endpoint *endpoint, struct ibv_sge *buffer)
{
	struct ibv_recv_wr *bad, wr = { .sg_list = buffer, .num_sge = 1 };
	int srq = ibx_endpoint_add_srq(endpoint, 1, 1);

	need(srq >= 0, "add an SRQ");
	errno = ibv_post_srq_recv(ibx_endpoint_srq(endpoint, srq), &wr, &bad);
	if (errno)
		err(1, "ibv_post_srq_recv");
	warnx("listening");
	printf("%.*s\n", (int)await(endpoint, IBX_CHANNEL_RECEIVED).byte_len, line);
	/* The sender hangs up first. If we did, its send might be flushed though it has arrived. */
	await(endpoint, IBX_CHANNEL_DOWN);
}

static void send_line(struct ibx_endpoint *endpoint, struct ibv_sge *buffer,
		      const struct sockaddr *address)
{
	struct ibx_peer *peer = ibx_endpoint_peer(endpoint, address);
	struct ibv_send_wr wr = { .sg_list = buffer,
				  .num_sge = 1,
				  .opcode = IBV_WR_SEND,
				  .send_flags = IBV_SEND_SIGNALED };

	buffer->length = strlen(line);
	/* The peer's first SRQ has the index 0. */
	need(peer && !ibx_peer_send(peer, 0, &wr, NULL), "send");
	await(endpoint, IBX_CHANNEL_SENT);
}

int main(int argc, char **argv)
{
	struct ibx_endpoint_attr attr = {};
	struct ibx_endpoint *endpoint;
	struct ibx_hints hints = {};
	struct rdma_addrinfo *found;
	struct ibv_sge buffer;
	struct ibv_mr *mr;

	if (argc != 3 && argc != 4)
		errx(2, "usage: channel_hello DEVICE ADDRESS [LINE]");
	if (argc == 4 && snprintf(line, sizeof(line), "%s", argv[3]) >= (int)sizeof(line))
		errx(2, "the line is longer than %zu bytes", sizeof(line) - 1);

	/* With a PD in the hints, the source address is one of that PD's device. */
	hints.pd = open_pd(argv[1]);
	hints.flags = argc == 3 ? RAI_PASSIVE : 0;
	need(!ibx_getaddrinfo(argv[2], PORT, &hints, &found), "use that address");
	attr.pd = hints.pd;
	attr.address = found->ai_src_addr;
	endpoint = ibx_create_endpoint(&attr, sizeof(attr));
	need(endpoint != NULL, "make an endpoint");

	mr = ibx_reg_mr(hints.pd, line, sizeof(line), IBV_ACCESS_LOCAL_WRITE);
	need(mr != NULL, "register");
	buffer = (struct ibv_sge){ (uintptr_t)line, sizeof(line), mr->lkey };
	if (argc == 3)
		receive_line(endpoint, &buffer);
	else
		send_line(endpoint, &buffer, found->ai_dst_addr);
	ibx_destroy_endpoint(endpoint);
	return 0;
}
