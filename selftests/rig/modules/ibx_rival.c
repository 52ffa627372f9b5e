// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Test only: another peer-memory client. It claims the range that starts at one address,
 * and serves it with a page of its own.
 */
#include <linux/dma-mapping.h>
#include <linux/module.h>

#include "test_compat.h"

static unsigned long address;
module_param(address, ulong, 0644);
MODULE_PARM_DESC(address, "Where the range that it claims starts");

static unsigned long served;
module_param(served, ulong, 0444);
MODULE_PARM_DESC(served, "How many MRs it has served");

#if TEST_HAS_PEER_MEMORY
#include <rdma/peer_mem.h>

static void *handle;

static int rival_acquire(unsigned long addr, size_t size, void *data, char *name, void **context)
{
	if (addr != READ_ONCE(address) || size > PAGE_SIZE)
		return 0;
	*context = alloc_page(GFP_KERNEL | __GFP_ZERO);
	return !!*context;
}

static int rival_get_pages(unsigned long addr, size_t size, int write, int force,
			   struct sg_table *unused, void *page, u64 cookie)
{
	served++;
	return 0;
}

static int rival_dma_map(struct sg_table *table, void *page, struct device *dev, int unused,
			 int *nr_mapped)
{
	int ret = sg_alloc_table(table, 1, GFP_KERNEL);

	if (ret)
		return ret;
	sg_set_page(table->sgl, page, PAGE_SIZE, 0);
	return dma_map_sgtable(dev, table, DMA_BIDIRECTIONAL, 0);
}

static int rival_dma_unmap(struct sg_table *table, void *page, struct device *dev)
{
	dma_unmap_sgtable(dev, table, DMA_BIDIRECTIONAL, 0);
	return 0;
}

static void rival_put_pages(struct sg_table *table, void *page)
{
	sg_free_table(table);
}

static unsigned long rival_get_page_size(void *page)
{
	return PAGE_SIZE;
}

static void rival_release(void *page)
{
	__free_page(page);
}

static const struct peer_memory_client client = {
	.name = KBUILD_MODNAME,
	.acquire = rival_acquire,
	.get_pages = rival_get_pages,
	.dma_map = rival_dma_map,
	.dma_unmap = rival_dma_unmap,
	.put_pages = rival_put_pages,
	.get_page_size = rival_get_page_size,
	.release = rival_release,
};

static int __init rival_init(void)
{
	static invalidate_peer_memory invalidate;

	handle = ib_register_peer_memory_client(&client, &invalidate);
	return handle ? 0 : -ENOMEM;
}

static void __exit rival_exit(void)
{
	ib_unregister_peer_memory_client(handle);
}

module_init(rival_init);
module_exit(rival_exit);
#endif

MODULE_DESCRIPTION("Test-only peer-memory client");
MODULE_LICENSE("Dual BSD/GPL");
