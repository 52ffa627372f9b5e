/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef ANNEX_RANGE_H
#define ANNEX_RANGE_H

#include "compat/compat.h"

/* memremap_pages() works in these. */
#define ANNEX_STEP (1UL << SUBSECTION_SHIFT)

struct annex_bar;

/* Physically contiguous pages of one mapping. */
struct annex_run {
	unsigned long pfn;
	unsigned long nr_pages;
	enum annex_cache_mode cache;
	bool is_ram;
	/* The BAR that holds all of it, if there is one. */
	struct annex_bar *bar;
	/* The mapping's file, with a reference, in the first run of each mapping. */
	struct file *file;
};

/* A range of the caller's addresses, and the memory behind its pages. */
struct annex_range {
	unsigned long addr;
	unsigned long length;
	u32 access;
	bool write;
	u32 max_runs;
	bool hold_files;
	/* Whether the mappings need to grant the access only at the start. */
	bool keep_rights;

	struct annex_run *runs;
	u32 nr_runs;
	u32 capacity;
	/* For a single run: the frames of its whole mapping, if the two ends look linear. */
	unsigned long mapping_pfn;
	unsigned long mapping_pages;
	/* For a single run that is not uncached: its mapping has all of the steps it touches. */
	bool steps_mapped;
};

#define annex_for_each_run(run, range) \
	for (run = (range)->runs; run < (range)->runs + (range)->nr_runs; run++)

static inline unsigned long annex_range_start(const struct annex_range *range)
{
	return range->addr & PAGE_MASK;
}

static inline unsigned long annex_range_end(const struct annex_range *range)
{
	return PAGE_ALIGN(range->addr + range->length);
}

static inline unsigned long annex_range_span(const struct annex_range *range)
{
	return annex_range_end(range) - annex_range_start(range);
}

static inline phys_addr_t annex_run_start(const struct annex_run *run)
{
	return PFN_PHYS(run->pfn);
}

static inline phys_addr_t annex_run_end(const struct annex_run *run)
{
	return PFN_PHYS(run->pfn + run->nr_pages);
}

int annex_range_init(struct annex_range *range, u64 addr, u64 length, u32 access);
bool annex_range_is_io(const struct annex_range *range);
bool annex_range_permitted(const struct annex_range *range, struct vm_area_struct *vma);
int annex_range_walk(struct annex_range *range);
void annex_range_clear(struct annex_range *range);
void annex_range_move(struct annex_range *to, struct annex_range *from);

#endif
