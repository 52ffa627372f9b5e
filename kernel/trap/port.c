// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The feature's switch, and the life of each port's node. */
#include <linux/moduleparam.h>
#include <linux/netdevice.h>
#include <linux/slab.h>

#include "trap/port.h"
#include "trap/trap.h"

static bool enabled = true;
module_param_named(traps, enabled, bool, 0444);
MODULE_PARM_DESC(traps, "Offer trap subscription (default Y)");

static struct workqueue_struct *trap_wq;

static struct trap_port *port_of(struct device *dev)
{
	return container_of(dev, struct trap_port, node.dev);
}

static ssize_t port_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%u\n", port_of(dev)->number);
}
static DEVICE_ATTR_RO(port);

static struct attribute *port_attrs[] = { &annex_node_attr_ibdev.attr, &dev_attr_port.attr, NULL };
ATTRIBUTE_GROUPS(port);

static struct annex_node_class trap_class = {
	.class = { .name = "infiniband_trap", .dev_groups = port_groups },
	.prefix = "utrap",
	.fops = &annex_trap_fops,
};

static void port_release(struct device *dev)
{
	struct trap_port *port = port_of(dev);

	mutex_destroy(&port->control);
	mutex_destroy(&port->lock);
	kfree(port);
}

static void port_event(struct ib_event_handler *handler, struct ib_event *event)
{
	struct trap_port *port = container_of(handler, struct trap_port, event_handler);

	switch (event->event) {
	case IB_EVENT_PORT_ACTIVE:
	case IB_EVENT_PORT_ERR:
	case IB_EVENT_LID_CHANGE:
	case IB_EVENT_PKEY_CHANGE:
	case IB_EVENT_SM_CHANGE:
	case IB_EVENT_CLIENT_REREGISTER:
	case IB_EVENT_GID_CHANGE:
		if (event->element.port_num == port->number)
			port->source->port_event(port, event->event);
		break;
	default:
		break;
	}
}

static const struct trap_source *source_of(struct ib_device *ibdev, u32 number)
{
	/* OPA's SA has other formats. */
	if (rdma_cap_ib_sa(ibdev, number) && !rdma_cap_opa_mad(ibdev, number))
		return &annex_trap_sa_source;
	if (rdma_protocol_roce(ibdev, number) || rdma_protocol_iwarp(ibdev, number))
		return &annex_trap_local_source;
	return NULL;
}

static int attach_source(struct trap_port *port)
{
	int ret;

	if (!port->source)
		return 0;

	INIT_DELAYED_WORK(&port->work, port->source->work);
	ret = port->source->attach(port);
	if (ret)
		return ret;
	INIT_IB_EVENT_HANDLER(&port->event_handler, port->ibdev, port_event);
	ib_register_event_handler(&port->event_handler);
	return 0;
}

/* Files may stay open, but after this they hold no subscription and reach no device. */
static void detach_source(struct trap_port *port)
{
	struct trap_reader *reader;

	mutex_lock(&port->control);
	mutex_lock(&port->lock);
	port->gone = true;
	mutex_unlock(&port->lock);

	/* Only a holder of control changes this list. */
	list_for_each_entry(reader, &port->readers, node) {
		annex_trap_unsubscribe_all(reader);
		annex_queue_shut(&reader->queue);
	}
	mutex_unlock(&port->control);
	wake_up_all(&port->state_wait);

	if (!port->source)
		return;
	ib_unregister_event_handler(&port->event_handler);
	cancel_delayed_work_sync(&port->work);
	port->source->detach(port);
}

static int add_port(struct annex_device *device, u32 number)
{
	struct trap_port *port;
	int ret;

	port = kzalloc(sizeof(*port), GFP_KERNEL);
	if (!port)
		return -ENOMEM;

	port->ibdev = device->ibdev;
	port->number = number;
	port->wq = trap_wq;
	port->source = source_of(device->ibdev, number);
	mutex_init(&port->control);
	mutex_init(&port->lock);
	xa_init(&port->topics);
	INIT_LIST_HEAD(&port->readers);
	init_waitqueue_head(&port->state_wait);

	ret = attach_source(port);
	if (ret) {
		kfree(port);
		return ret;
	}

	ret = annex_node_add(&port->node, &trap_class, device->ibdev, port_release);
	if (ret) {
		detach_source(port);
		put_device(&port->node.dev);
		return ret;
	}
	list_add_tail(&port->device_node, &device->trap_ports);
	return 0;
}

/*
 * Gives each port of @device a node. A failure is only logged: a port without a
 * node is no reason to deny the device the other features.
 */
void annex_trap_add_device(struct annex_device *device)
{
	u32 number;
	int ret;

	INIT_LIST_HEAD(&device->trap_ports);
	if (!enabled)
		return;

	rdma_for_each_port(device->ibdev, number) {
		ret = add_port(device, number);
		if (ret)
			ibdev_warn(device->ibdev, "no utrap node for port %u: %d\n", number, ret);
	}
}

/*
 * Removes the device's nodes, and ends their subscriptions. It may wait for the
 * SA, but not for files to close.
 */
void annex_trap_remove_device(struct annex_device *device)
{
	struct trap_port *port, *next;

	list_for_each_entry_safe(port, next, &device->trap_ports, device_node) {
		annex_node_del(&port->node);
		detach_source(port);
		put_device(&port->node.dev);
	}
}

/* Sets up what all ports share. Call this before any device is added. */
int __init annex_trap_init(void)
{
	int ret;

	if (!enabled)
		return 0;

	trap_wq = alloc_workqueue("ib_annex_trap", WQ_UNBOUND, 0);
	if (!trap_wq)
		return -ENOMEM;

	ret = register_netdevice_notifier(&annex_trap_netdev_notifier);
	if (ret)
		goto err_workqueue;
	ret = annex_node_class_register(&trap_class);
	if (ret)
		goto err_notifier;
	return 0;

err_notifier:
	unregister_netdevice_notifier(&annex_trap_netdev_notifier);
err_workqueue:
	destroy_workqueue(trap_wq);
	return ret;
}

/* Undoes annex_trap_init(), after all devices have been removed. */
void annex_trap_exit(void)
{
	if (!enabled)
		return;

	annex_node_class_unregister(&trap_class);
	unregister_netdevice_notifier(&annex_trap_netdev_notifier);
	destroy_workqueue(trap_wq);
}
