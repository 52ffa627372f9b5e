// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What this build was made for, as host.mk found it: for modinfo, for sysfs and for the log. */
#include <linux/device.h>
#include <linux/module.h>

#include "compat/host.h"

MODULE_INFO(rdma_stack, ANNEX_RDMA_STACK);

static ssize_t rdma_stack_show(struct device *dev, struct device_attribute *attribute, char *buf)
{
	return sysfs_emit(buf, "%s\n", ANNEX_RDMA_STACK);
}
static DEVICE_ATTR_RO(rdma_stack);

static ssize_t newest_kernel_read_show(struct device *dev, struct device_attribute *attribute,
				       char *buf)
{
	return sysfs_emit(buf, "%s\n", ANNEX_NEWEST_READ);
}
static DEVICE_ATTR_RO(newest_kernel_read);

static struct attribute *attributes[] = {
	&dev_attr_rdma_stack.attr,
	&dev_attr_newest_kernel_read.attr,
	NULL,
};

const struct attribute_group annex_host_group = {
	.attrs = attributes,
};

/* Logs a line if the module's promises have not been checked against this kernel. */
void __init annex_host_announce(void)
{
	if (ANNEX_UNREAD)
		pr_notice("%s: this kernel is newer than %s, the newest it was checked against\n",
			  KBUILD_MODNAME, ANNEX_NEWEST_READ);
}
