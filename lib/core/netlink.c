// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <stdlib.h>

#include "core.h"
#include "netlink.h"

/* The kernel fills a dump's messages up to 32 KiB. */
#define REPLY_SIZE 32768

static int exchange(struct mnl_socket *sock, struct nlmsghdr *request, void *reply, mnl_cb_t each,
		    void *data)
{
	int ret;

	if (mnl_socket_bind(sock, 0, MNL_SOCKET_AUTOPID) ||
	    mnl_socket_sendto(sock, request, request->nlmsg_len) < 0)
		return -1;

	do {
		ssize_t size = mnl_socket_recvfrom(sock, reply, REPLY_SIZE);

		if (size < 0)
			ret = errno == EINTR ? MNL_CB_OK : MNL_CB_ERROR;
		else
			ret = mnl_cb_run(reply, size, 0, mnl_socket_get_portid(sock), each, data);
	} while (ret == MNL_CB_OK);
	return ret;
}

/* @each ends it with MNL_CB_STOP, if the kernel does not. */
int netlink_ask(int bus, struct nlmsghdr *request, mnl_cb_t each, void *data)
{
	struct mnl_socket *sock = mnl_socket_open2(bus, SOCK_CLOEXEC);
	int ret, error;
	void *reply;

	if (!sock)
		return -1;

	request->nlmsg_flags |= NLM_F_REQUEST;
	reply = malloc(REPLY_SIZE);
	ret = reply ? exchange(sock, request, reply, each, data) : -1;
	error = errno;
	free(reply);
	mnl_socket_close(sock);
	return ret ? fail(error) : 0;
}

int netlink_dump(int bus, struct nlmsghdr *request, mnl_cb_t each, void *data)
{
	request->nlmsg_flags = NLM_F_DUMP;
	return netlink_ask(bus, request, each, data);
}
