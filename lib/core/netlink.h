/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef IBX_NETLINK_H
#define IBX_NETLINK_H

#include <libmnl/libmnl.h>

int netlink_ask(int bus, struct nlmsghdr *request, mnl_cb_t each, void *data);
int netlink_dump(int bus, struct nlmsghdr *request, mnl_cb_t each, void *data);

#endif
