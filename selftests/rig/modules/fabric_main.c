// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * /sys/kernel/debug/ibx_fabric takes one command a write:
 *
 *   up N, down N            the link of hcaN
 *   add N, remove N         the device itself
 *   lose N METHOD COUNT     the next SA MADs of that method, to or from it
 *   losecm N ATTR COUNT     the next CM MADs of that attribute, likewise
 *   deny N CODE             the SA answers its queries for subscriptions with this error, or 0
 *   pkey N NUMBER           its only partition, until the SM sets that again
 *
 * Reading gives a line for each HCA: its requests about subscriptions so far, and its losses to come.
 */
#include <linux/debugfs.h>
#include <linux/module.h>

#include "fabric.h"

DEFINE_SPINLOCK(fabric_lock);
struct fabric_hca fabric_hcas[NR_HCAS];

static DEFINE_MUTEX(command_lock);
static struct dentry *control;

static int run(const char *command, struct fabric_hca *hca, u16 method, unsigned int count)
{
	int ret = 0;

	if (!strcmp(command, "add"))
		return hca->ibdev ? 0 : fabric_add_hca(hca);
	if (!hca->ibdev)
		return -ENODEV;
	if (!strcmp(command, "remove")) {
		fabric_remove_hca(hca);
		return 0;
	}

	spin_lock_irq(&fabric_lock);
	if (!strcmp(command, "up") || !strcmp(command, "down")) {
		fabric_set_link(hca, *command == 'u');
	} else if (!strcmp(command, "lose") || !strcmp(command, "losecm")) {
		hca->lost_class = command[4] ? IB_MGMT_CLASS_CM : IB_MGMT_CLASS_SUBN_ADM;
		hca->lost_kind = method;
		hca->losses = count;
	} else if (!strcmp(command, "deny")) {
		hca->query_status = method << 8;
	} else if (!strcmp(command, "pkey")) {
		hca->port.pkeys[0] = cpu_to_be16(method);
		fabric_raise(hca, IB_EVENT_PKEY_CHANGE);
	} else {
		ret = -EINVAL;
	}
	spin_unlock_irq(&fabric_lock);
	return ret;
}

static ssize_t control_write(struct file *filp, const char __user *from, size_t size, loff_t *pos)
{
	unsigned int index, count = 0;
	char line[64] = {}, command[8];
	int method = 0, ret;

	if (size >= sizeof(line) || copy_from_user(line, from, size) ||
	    sscanf(line, "%7s %u %i %u", command, &index, &method, &count) < 2 || index >= NR_HCAS)
		return -EINVAL;

	mutex_lock(&command_lock);
	ret = run(command, &fabric_hcas[index], method, count);
	mutex_unlock(&command_lock);
	return ret ?: size;
}

static ssize_t control_read(struct file *filp, char __user *to, size_t size, loff_t *pos)
{
	char text[NR_HCAS * 24];
	int i, length = 0;

	for (i = 0; i < NR_HCAS; i++)
		length += scnprintf(text + length, sizeof(text) - length, "%u %u\n",
				    READ_ONCE(fabric_hcas[i].sa_requests),
				    READ_ONCE(fabric_hcas[i].losses));
	return simple_read_from_buffer(to, size, pos, text, length);
}

static const struct file_operations control_fops = {
	.owner = THIS_MODULE,
	.read = control_read,
	.write = control_write,
};

static void remove_all(void)
{
	int i;

	for (i = 0; i < NR_HCAS; i++)
		if (fabric_hcas[i].ibdev)
			fabric_remove_hca(&fabric_hcas[i]);
}

static int __init fabric_init(void)
{
	int i, ret = 0;

	fabric_init_ports();
	for (i = 0; !ret && i < NR_HCAS; i++)
		ret = fabric_add_hca(&fabric_hcas[i]);
	if (ret)
		remove_all();
	else
		control = debugfs_create_file(KBUILD_MODNAME, 0600, NULL, NULL, &control_fops);
	return ret;
}

static void __exit fabric_exit(void)
{
	debugfs_remove(control);
	remove_all();
}

module_init(fabric_init);
module_exit(fabric_exit);

MODULE_DESCRIPTION("Test-only InfiniBand fabric for ib_annex");
MODULE_LICENSE("Dual BSD/GPL");
