// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Maps a range's runs for one device, through the DMA API and so through its IOMMU. */
#include <linux/dma-mapping.h>
#include <linux/iommu.h>
#include <linux/pci-p2pdma.h>
#include <linux/slab.h>

#include "iomem/dmabuf.h"
#include "iomem/pci.h"

/* The memory is coherent, as RDMA needs, and other importers may map it too. */
#define ATTRS (DMA_ATTR_SKIP_CPU_SYNC | DMA_ATTR_NO_WARN)

struct dma_mapping {
	struct sg_table table;
	struct device *dev;
	enum dma_data_direction direction;
	unsigned int mapped;
	unsigned long *is_ram;
};

/* A scatterlist's lengths have 32 bits. A power of two keeps the importer's pages large. */
static size_t longest_piece(struct device *dev)
{
	return rounddown_pow_of_two(clamp_t(size_t, dma_get_max_seg_size(dev), PAGE_SIZE, SZ_1G));
}

/* Without CONFIG_PCI_P2PDMA the kernel cannot tell, and its stub refuses every route. */
static bool has_route(struct device *dev, const struct annex_bar *bar)
{
	return !bar || !IS_ENABLED(CONFIG_PCI_P2PDMA) ||
	       pci_p2pdma_distance(bar->pdev, dev, false) >= 0;
}

static bool is_translated(struct device *dev)
{
	struct iommu_domain *domain = iommu_get_domain_for_dev(dev);

	return domain && iommu_is_dma_domain(domain);
}

/* With no IOMMU to translate, the DMA API would bounce or WARN past the device's mask. */
static bool can_address(struct device *dev, const struct annex_run *run)
{
	return is_translated(dev) ||
	       annex_run_end(run) - 1 <= min_not_zero(*dev->dma_mask, dev->bus_dma_limit);
}

static long count_pieces(struct device *dev, const struct annex_range *range)
{
	const struct annex_bar *checked = NULL;
	const struct annex_run *run;
	long pieces = 0;

	if (!dev->dma_mask)
		return -EHOSTUNREACH;

	annex_for_each_run(run, range) {
		if ((run->bar != checked && !has_route(dev, run->bar)) || !can_address(dev, run))
			return -EHOSTUNREACH;
		checked = run->bar;
		pieces += DIV_ROUND_UP(run->nr_pages << PAGE_SHIFT, longest_piece(dev));
	}
	return pieces;
}

static int map_piece(struct dma_mapping *mapping, struct scatterlist *sg, phys_addr_t phys,
		     size_t size, bool is_ram)
{
	struct device *dev = mapping->dev;
	dma_addr_t addr;

	if (is_ram)
		addr = dma_map_page_attrs(dev, pfn_to_page(PHYS_PFN(phys)), 0, size,
					  mapping->direction, ATTRS);
	else
		addr = dma_map_resource(dev, phys, size, mapping->direction, ATTRS);
	if (dma_mapping_error(dev, addr))
		return -ENOMEM;

	sg_dma_address(sg) = addr;
	sg_dma_len(sg) = size;
	__assign_bit(mapping->mapped++, mapping->is_ram, is_ram);
	/* A bounce buffer would never be copied back. An IOMMU bounces no whole pages. */
	return is_ram && !is_translated(dev) && dma_need_sync(dev, addr) ? -EHOSTUNREACH : 0;
}

static int map_runs(struct dma_mapping *mapping, const struct annex_range *range)
{
	size_t longest = longest_piece(mapping->dev), size;
	struct scatterlist *sg = mapping->table.sgl;
	const struct annex_run *run;
	phys_addr_t phys;
	int ret;

	annex_for_each_run(run, range) {
		for (phys = annex_run_start(run); phys < annex_run_end(run); phys += size) {
			size = min_t(phys_addr_t, longest, annex_run_end(run) - phys);
			ret = map_piece(mapping, sg, phys, size, run->is_ram);
			if (ret)
				return ret;
			sg = sg_next(sg);
			cond_resched();
		}
	}
	return 0;
}

/* The table has DMA addresses only, and no pages. */
struct sg_table *annex_dma_map(struct device *dev, const struct annex_range *range,
			       enum dma_data_direction direction)
{
	long pieces = count_pieces(dev, range);
	struct dma_mapping *mapping;
	int ret = -ENOMEM;

	if (pieces < 0)
		return ERR_PTR(pieces);

	mapping = kzalloc(sizeof(*mapping), GFP_KERNEL_ACCOUNT);
	if (!mapping)
		return ERR_PTR(ret);

	mapping->dev = dev;
	mapping->direction = direction;
	mapping->is_ram = kvcalloc(BITS_TO_LONGS(pieces), sizeof(long), GFP_KERNEL_ACCOUNT);
	if (mapping->is_ram && !sg_alloc_table(&mapping->table, pieces, GFP_KERNEL_ACCOUNT))
		ret = map_runs(mapping, range);
	if (!ret)
		return &mapping->table;

	annex_dma_unmap(&mapping->table);
	return ERR_PTR(ret);
}

void annex_dma_unmap(struct sg_table *table)
{
	struct dma_mapping *mapping = container_of(table, struct dma_mapping, table);
	struct scatterlist *sg;
	unsigned int i;

	for_each_sg(table->sgl, sg, mapping->mapped, i) {
		if (test_bit(i, mapping->is_ram))
			dma_unmap_page_attrs(mapping->dev, sg_dma_address(sg), sg_dma_len(sg),
					     mapping->direction, ATTRS);
		else
			dma_unmap_resource(mapping->dev, sg_dma_address(sg), sg_dma_len(sg),
					   mapping->direction, ATTRS);
		cond_resched();
	}
	sg_free_table(table);
	kvfree(mapping->is_ram);
	kfree(mapping);
}
