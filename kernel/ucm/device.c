// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The feature's switch, its sysfs class, and the life of each device's node. */
#include <linux/moduleparam.h>
#include <linux/slab.h>

#include "ucm/event.h"
#include "ucm/lifetime.h"
#include "ucm/node.h"
#include "ucm/ucm.h"

static bool enabled = true;
module_param_named(ucm, enabled, bool, 0444);
MODULE_PARM_DESC(ucm, "Offer the ucm nodes (default Y)");

static struct attribute *node_attrs[] = { &annex_node_attr_ibdev.attr, NULL };
ATTRIBUTE_GROUPS(node);

static CLASS_ATTR_STRING(abi_version, 0444, __stringify(IB_UCM_ABI_VERSION));

static struct attribute *class_attrs[] = { &class_attr_abi_version.attr.attr, NULL };
ATTRIBUTE_GROUPS(class);

static struct annex_node_class ucm_class = {
	.class = { .name = "infiniband_cm",
		   .class_groups = class_groups,
		   .dev_groups = node_groups },
	.prefix = "ucm",
	.fops = &annex_ucm_fops,
};

static void release_device(struct device *dev)
{
	kfree(container_of(dev, struct ucm_device, node.dev));
}

static bool has_cm(struct ib_device *ibdev)
{
	u32 port;

	rdma_for_each_port(ibdev, port)
		if (rdma_cap_ib_cm(ibdev, port))
			return ibdev->kverbs_provider;
	return false;
}

static int add_node(struct annex_device *device)
{
	struct ucm_device *ucm;
	int ret;

	ucm = kzalloc(sizeof(*ucm), GFP_KERNEL);
	if (!ucm)
		return -ENOMEM;

	init_rwsem(&ucm->lock);
	INIT_LIST_HEAD(&ucm->files);
	spin_lock_init(&ucm->files_lock);
	ret = annex_node_add(&ucm->node, &ucm_class, device->ibdev, release_device);
	if (ret) {
		put_device(&ucm->node.dev);
		return ret;
	}
	device->ucm = ucm;
	return 0;
}

/* Gives @device a node if it has the IB CM. A failure is logged, and leaves it without one. */
void annex_ucm_add_device(struct annex_device *device)
{
	int ret;

	if (!enabled || !has_cm(device->ibdev))
		return;

	ret = add_node(device);
	if (ret)
		ibdev_warn(device->ibdev, "no ucm node: %d\n", ret);
}

/*
 * Removes the node, and ends every ib_cm_id on @device. Files stay open, and
 * their IDs can then only be destroyed. ib_cm registered as a client before us,
 * and so is still there.
 */
void annex_ucm_remove_device(struct annex_device *device)
{
	struct ucm_device *ucm = device->ucm;
	struct ucm_file *file;

	if (!ucm)
		return;

	annex_node_del(&ucm->node);
	/* Commands that wait for an ID give up when their turn comes. */
	WRITE_ONCE(ucm->gone, true);
	down_write(&ucm->lock);
	list_for_each_entry(file, &ucm->files, node) {
		annex_ucm_retire_all(file);
		annex_stream_shut(&file->chain.stream);
	}
	up_write(&ucm->lock);
	put_device(&ucm->node.dev);
}

/* Registers the class. Call this before any device is added. */
int __init annex_ucm_init(void)
{
	if (!enabled)
		return 0;
	return annex_node_class_register(&ucm_class);
}

/* Undoes annex_ucm_init(), after all devices have been removed. */
void annex_ucm_exit(void)
{
	if (!enabled)
		return;
	annex_node_class_unregister(&ucm_class);
	annex_ucm_await_handlers();
}
