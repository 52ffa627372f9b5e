/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef TOOLS_DEVICE_H
#define TOOLS_DEVICE_H

#include <infiniband/verbs.h>

struct ibv_context *open_device_named(const char *name);
int find_port(struct ibv_context *context, struct ibv_port_attr *port, struct ibv_gid_entry *best);
struct ibv_ah_attr path_to_self(const struct ibv_port_attr *port, const struct ibv_gid_entry *gid);

#endif
