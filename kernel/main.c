// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <linux/module.h>

#include "compat/compat.h"
#include "iomem/iomem.h"
#include "node.h"

static int __init annex_init(void)
{
	int ret;

	annex_arch_init();

	ret = annex_iomem_init();
	if (ret)
		return ret;
	ret = annex_devices_init(annex_iomem_remove_device);
	if (ret)
		goto err_iomem;
	ret = annex_node_init();
	if (ret)
		goto err_devices;
	return 0;

err_devices:
	annex_devices_exit();
err_iomem:
	annex_iomem_exit();
	return ret;
}

static void __exit annex_exit(void)
{
	annex_node_exit();
	annex_devices_exit();
	annex_iomem_exit();
}

module_init(annex_init);
module_exit(annex_exit);

MODULE_DESCRIPTION("Companion to ib_core for verbs users");
MODULE_LICENSE("Dual BSD/GPL");
MODULE_VERSION(ANNEX_VERSION);
