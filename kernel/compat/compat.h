/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Everything that differs between kernel releases or architectures. */
#ifndef ANNEX_COMPAT_H
#define ANNEX_COMPAT_H

#include <linux/memory_hotplug.h>
#include <linux/memremap.h>
#include <linux/mm.h>

#include "probed.h"

#ifndef HAVE_GET_DEV_PAGEMAP_BY_PFN
#define get_dev_pagemap(pfn) get_dev_pagemap(pfn, NULL)
#endif

#ifdef CONFIG_ZONE_DEVICE
static inline u64 annex_last_mappable_address(void)
{
	return mhp_get_pluggable_range(true).end;
}
#else
/* These are never called: see annex_arch_can_make_pages(). */
static inline u64 annex_last_mappable_address(void)
{
	return 0;
}

static inline void *memremap_pages(struct dev_pagemap *pgmap, int node)
{
	return ERR_PTR(-EOPNOTSUPP);
}

static inline void memunmap_pages(struct dev_pagemap *pgmap)
{
}
#endif

#ifndef HAVE_DMA_BUF_INVALIDATE_MAPPINGS
#define dma_buf_invalidate_mappings dma_buf_move_notify
#endif

#ifdef HAVE_CONST_DEVNODE
#define DEVNODE_CONST const
#else
#define DEVNODE_CONST
#endif

#ifdef HAVE_QUOTED_NAMESPACES
#define ANNEX_IMPORT_NS(name) MODULE_IMPORT_NS(#name)
#else
#define ANNEX_IMPORT_NS(name) MODULE_IMPORT_NS(name)
#endif

enum annex_cache_mode {
	ANNEX_CACHED,
	ANNEX_WRITE_COMBINING,
	ANNEX_UNCACHED,
};

/* Consecutive page frames that one page table maps alike. */
struct annex_span {
	unsigned long pfn;
	unsigned long nr_pages;
	enum annex_cache_mode cache;
	bool writable;
	bool special;
};

int annex_follow_span(struct vm_area_struct *vma, unsigned long addr, unsigned long max_pages,
		      struct annex_span *span);

struct ib_cq;
/* Comes between the end of its last QP and its own, for a CQ that was ever armed. */
void annex_await_cq_handler(struct ib_cq *cq);
bool annex_await_rxe_copies(void);

struct mmu_notifier_range;
bool annex_is_mapping_split(const struct mmu_notifier_range *change);

void annex_arch_init(void);
bool annex_arch_can_make_pages(void);
bool annex_arch_is_enclave(phys_addr_t start, phys_addr_t end);
bool annex_arch_key_permits(struct vm_area_struct *vma, bool write);
bool annex_arch_linear_map_permits(unsigned long pfn, unsigned long nr_pages, bool write);
enum annex_cache_mode annex_arch_pte_cache_mode(pte_t pte);
enum annex_cache_mode annex_arch_linear_cache_mode(unsigned long pfn);

#endif
