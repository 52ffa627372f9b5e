// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The source for RoCE and iWARP ports, which have no SA. A GID is in service
 * while it is in the port's table and its interface has a link. Events do not
 * say what changed, so each one leads to a comparison with the last snapshot.
 */
#include <linux/bsearch.h>
#include <linux/netdevice.h>
#include <linux/slab.h>
#include <linux/sort.h>
#include <rdma/ib_cache.h>
#include <rdma/ib_sa.h>

#include "compat/compat.h"
#include "trap/port.h"

#define NOTICE_TYPE_SUBNET_MANAGEMENT 3
#define PRODUCER_CHANNEL_ADAPTER 1

struct snapshot {
	union ib_gid *gids;
	int count;
};

struct local {
	struct trap_port *port;
	struct list_head started_node;
	int table_size;
	/* Covered by port->lock. The snapshots exist while it is started. */
	struct snapshot last;
	struct snapshot spare;
};

static LIST_HEAD(started);
static DEFINE_SPINLOCK(started_lock);

/* Older kernels name no interface for an iWARP GID. */
static struct net_device *find_netdev_rcu(struct ib_device *ibdev)
{
	struct net_device *netdev;
	struct ib_device *owner;

	for_each_netdev_rcu(&init_net, netdev) {
		owner = ib_device_get_by_netdev(netdev, ibdev->ops.driver_id);
		if (owner)
			ib_device_put(owner);
		if (owner == ibdev)
			return netdev;
	}
	return NULL;
}

static bool in_service(const struct ib_gid_attr *attr)
{
	bool is_roce = rdma_protocol_roce(attr->device, attr->port_num);
	enum ib_port_state state = IB_PORT_DOWN;
	struct net_device *netdev;
	bool up;

	rcu_read_lock();
	netdev = rcu_dereference(attr->ndev);
	if (!netdev && !is_roce)
		netdev = find_netdev_rcu(attr->device);
	up = netdev && netif_running(netdev) && netif_carrier_ok(netdev);
	rcu_read_unlock();
	if (netdev || is_roce)
		return up;

	ib_get_cached_port_state(attr->device, attr->port_num, &state);
	return state == IB_PORT_ACTIVE;
}

static int compare_gids(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(union ib_gid));
}

/* Sorted, and each GID once, though the table has it for each RoCE version. */
static void take_snapshot(struct local *local, struct snapshot *snapshot)
{
	union ib_gid *gids = snapshot->gids;
	const struct ib_gid_attr *attr;
	int i, found = 0;

	for (i = 0; i < local->table_size; i++) {
		attr = rdma_get_gid_attr(local->port->ibdev, local->port->number, i);
		if (IS_ERR(attr))
			continue;
		if (in_service(attr))
			gids[found++] = attr->gid;
		rdma_put_gid_attr(attr);
	}

	sort(gids, found, sizeof(*gids), compare_gids, NULL);
	snapshot->count = 0;
	for (i = 0; i < found; i++)
		if (!i || compare_gids(&gids[i], &gids[i - 1]))
			gids[snapshot->count++] = gids[i];
}

static void raise_trap(struct trap_port *port, u16 trap, const union ib_gid *gid)
{
	struct trap_event *event = annex_trap_event_create(IB_UTRAP_LOCAL);
	struct ib_utrap_notice *notice;

	if (!event) {
		annex_trap_announce_gap(port);
		return;
	}

	*(struct ib_mad_hdr *)event->record.mad = (struct ib_mad_hdr){
		.base_version = IB_MGMT_BASE_VERSION,
		.mgmt_class = IB_MGMT_CLASS_SUBN_ADM,
		.class_version = IB_SA_CLASS_VERSION,
		.method = IB_MGMT_METHOD_REPORT,
		.attr_id = cpu_to_be16(IB_SA_ATTR_NOTICE),
	};
	notice = trap_notice(event);
	notice->generic_and_type = IB_UTRAP_NOTICE_GENERIC | NOTICE_TYPE_SUBNET_MANAGEMENT;
	notice->producer[2] = PRODUCER_CHANNEL_ADAPTER;
	notice->trap = cpu_to_be16(trap);
	memcpy(notice->details + IB_UTRAP_DETAILS_GID_OFFSET, gid, sizeof(*gid));
	annex_trap_deliver(port, event);
	annex_trap_event_put(event);
}

static void raise_for_missing(struct trap_port *port, u16 trap, const struct snapshot *all,
			      const struct snapshot *in)
{
	int i;

	for (i = 0; i < all->count; i++)
		if (!bsearch(&all->gids[i], in->gids, in->count, sizeof(*in->gids), compare_gids))
			raise_trap(port, trap, &all->gids[i]);
}

static void local_work(struct work_struct *work)
{
	struct trap_port *port = trap_port_of_work(work);
	struct local *local = port->source_data;

	mutex_lock(&port->lock);
	if (local->last.gids) {
		take_snapshot(local, &local->spare);
		raise_for_missing(port, IB_UTRAP_GID_OUT_OF_SERVICE, &local->last, &local->spare);
		raise_for_missing(port, IB_UTRAP_GID_IN_SERVICE, &local->spare, &local->last);
		swap(local->last, local->spare);
	}
	mutex_unlock(&port->lock);
}

static void local_port_event(struct trap_port *port, enum ib_event_type event)
{
	queue_delayed_work(port->wq, &port->work, 0);
}

/* siw raises no event of its own when only the carrier changes. */
static int netdev_event(struct notifier_block *block, unsigned long action, void *data)
{
	struct local *local;

	if (action != NETDEV_UP && action != NETDEV_DOWN && action != NETDEV_CHANGE)
		return NOTIFY_DONE;

	spin_lock(&started_lock);
	list_for_each_entry(local, &started, started_node)
		queue_delayed_work(local->port->wq, &local->port->work, 0);
	spin_unlock(&started_lock);
	return NOTIFY_DONE;
}

struct notifier_block annex_trap_netdev_notifier = { .notifier_call = netdev_event };

static void local_stop(struct trap_port *port)
{
	struct local *local = port->source_data;

	spin_lock(&started_lock);
	list_del(&local->started_node);
	spin_unlock(&started_lock);

	mutex_lock(&port->lock);
	kvfree(local->last.gids);
	kvfree(local->spare.gids);
	local->last.gids = NULL;
	local->spare.gids = NULL;
	mutex_unlock(&port->lock);
}

static int local_start(struct trap_port *port)
{
	struct local *local = port->source_data;
	int ret = -ENOMEM;

	spin_lock(&started_lock);
	list_add(&local->started_node, &started);
	spin_unlock(&started_lock);

	mutex_lock(&port->lock);
	local->spare.gids = kvcalloc(local->table_size, sizeof(union ib_gid), GFP_KERNEL);
	if (local->spare.gids)
		local->last.gids = kvcalloc(local->table_size, sizeof(union ib_gid), GFP_KERNEL);
	if (local->last.gids) {
		take_snapshot(local, &local->last);
		ret = 0;
	}
	mutex_unlock(&port->lock);

	if (ret)
		local_stop(port);
	return ret;
}

static void local_topic_changed(struct trap_port *port, struct trap_topic *topic)
{
	topic->state = IB_UTRAP_ACTIVE;
	topic->tried = true;
	if (list_empty(&topic->subscriptions))
		annex_trap_drop_topic(port, topic);
}

static int local_attach(struct trap_port *port)
{
	struct local *local = kzalloc(sizeof(*local), GFP_KERNEL);

	if (!local)
		return -ENOMEM;

	local->port = port;
	local->table_size = ib_port_immutable_read(port->ibdev, port->number)->gid_tbl_len;
	port->source_data = local;
	return 0;
}

static void local_detach(struct trap_port *port)
{
	kfree(port->source_data);
}

const struct trap_source annex_trap_local_source = {
	.kind = IB_UTRAP_SOURCE_LOCAL,
	.attach = local_attach,
	.detach = local_detach,
	.start = local_start,
	.stop = local_stop,
	.topic_changed = local_topic_changed,
	.port_event = local_port_event,
	.work = local_work,
};
