// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The next hop on RoCE, which the RDMA core looks up only for uverbs and rdma_cm. */
#include <linux/etherdevice.h>
#include <rdma/ib_addr.h>
#include <rdma/ib_cache.h>

#include "core/nexthop.h"

#define NEIGHBOUR_TIMEOUT_MS 1500

union ip_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

struct resolution {
	struct completion done;
	int status;
};

/* 0 if the GID has no interface in @net. */
int annex_gid_interface(struct net *net, const struct ib_gid_attr *gid)
{
	struct net_device *netdev;
	int ifindex = 0;

	rcu_read_lock();
	netdev = rdma_read_gid_attr_ndev_rcu(gid);
	if (!IS_ERR(netdev) && net_eq(dev_net(netdev), net))
		ifindex = netdev->ifindex;
	rcu_read_unlock();
	return ifindex;
}

static void resolved(int status, struct sockaddr *source, struct rdma_dev_addr *link, void *context)
{
	struct resolution *resolution = context;

	resolution->status = status;
	complete(&resolution->done);
}

static int resolve(struct rdma_dev_addr *link, const union ib_gid *sgid, const union ib_gid *dgid)
{
	union ip_address from = {}, to = {};
	struct resolution resolution;
	int ret;

	/* Not through the member: FORTIFY would take its size for the bound. */
	rdma_gid2ip((struct sockaddr *)&from, sgid);
	rdma_gid2ip((struct sockaddr *)&to, dgid);
	init_completion(&resolution.done);
	ret = rdma_resolve_ip(&from.any, &to.any, link, NEIGHBOUR_TIMEOUT_MS, resolved, false,
			      &resolution);
	if (ret)
		return ret;
	wait_for_completion(&resolution.done);
	/* Waits for the callback to return. */
	rdma_addr_cancel(link);
	return resolution.status == -ETIMEDOUT ? -EHOSTUNREACH : resolution.status;
}

int annex_next_hop(struct net *net, const struct ib_gid_attr *source, const union ib_gid *dgid,
		   u8 *dmac, u8 *hop_limit)
{
	struct rdma_dev_addr link = { .net = net,
				      .bound_dev_if = annex_gid_interface(net, source) };
	bool version_1 = source->gid_type == IB_GID_TYPE_ROCE;
	int ret;

	if (!link.bound_dev_if)
		return -EADDRNOTAVAIL;

	/* RoCE v1 needs no IP: such a GID holds the MAC. */
	if (version_1 && rdma_link_local_addr((struct in6_addr *)dgid->raw)) {
		rdma_get_ll_mac((struct in6_addr *)dgid->raw, dmac);
		*hop_limit = 1;
		return 0;
	}

	ret = resolve(&link, &source->gid, dgid);
	if (ret)
		return ret;
	if (is_multicast_ether_addr(link.dst_dev_addr))
		return -EINVAL;
	/* It cannot pass a gateway. */
	if (version_1 && link.network != RDMA_NETWORK_IB)
		return -ENETUNREACH;
	memcpy(dmac, link.dst_dev_addr, ETH_ALEN);
	*hop_limit = link.hoplimit;
	return 0;
}
