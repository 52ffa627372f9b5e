/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef ANNEX_NEXTHOP_H
#define ANNEX_NEXTHOP_H

#include <rdma/ib_verbs.h>

int annex_gid_interface(struct net *net, const struct ib_gid_attr *gid);
int annex_next_hop(struct net *net, const struct ib_gid_attr *source, const union ib_gid *dgid,
		   u8 *dmac, u8 *hop_limit);

#endif
