// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * rxe and siw copy through struct page and the linear map, and only RAM has
 * those. memremap_pages() makes both for other memory. It WARNs on an overlap,
 * so regions share pagemaps, and a new one only ever fills a gap.
 *
 * Releasing pages that are still in use crashes the kernel. siw may use them
 * long after its MR is gone: from socket buffers, and from a stalled send that
 * resumes. So a pagemap that siw has seen lingers until the PDs concerned, and
 * with them all their QPs, are gone, and no page has a reference.
 */
#include <linux/io.h>
#include <linux/module.h>
#include <linux/slab.h>

#include "compat/ib_private.h"
#include "core/kernel_pd.h"
#include "iomem/pagemap.h"
#include "iomem/pci.h"
#include "iomem/region.h"
#include "iomem/step.h"

#define LINGER_POLL (HZ / 2)
#define CONFLICT_MEMORY HZ

/* Tells whether a PD is still there. One of the two pointers is set. */
struct unfenced_pd {
	struct list_head node;
	struct ib_uobject *witness;
	struct annex_kernel_pd *kernel;
};

struct annex_pagemap {
	struct dev_pagemap pgmap;
	struct annex_account *account;
	enum annex_cache_mode cache;
	unsigned long users;
	bool seen_unfenced;
	struct list_head unfenced_pds;
	struct list_head linger_node;
};

/* Covers all pagemaps, and everything below. */
static DEFINE_MUTEX(pagemaps_lock);
static LIST_HEAD(lingering);

/* PAT logs each conflict of memory types, so recent ones are not tried again. */
static struct conflict {
	phys_addr_t owner;
	unsigned long when;
	bool valid;
} conflicts[8];
static unsigned int next_conflict;

static bool had_recent_conflict(phys_addr_t owner)
{
	struct conflict *conflict;

	for (conflict = conflicts; conflict < conflicts + ARRAY_SIZE(conflicts); conflict++)
		if (conflict->valid && conflict->owner == owner &&
		    jiffies - conflict->when < CONFLICT_MEMORY)
			return true;
	return false;
}

static void note_conflict(phys_addr_t owner)
{
	conflicts[next_conflict++ % ARRAY_SIZE(conflicts)] =
		(struct conflict){ .owner = owner, .when = jiffies, .valid = true };
}

/* Returns NULL for a gap, and an error for another driver's pagemap. */
static struct annex_pagemap *find(phys_addr_t addr)
{
	struct dev_pagemap *pgmap = get_dev_pagemap(PHYS_PFN(addr));
	bool ours;

	lockdep_assert_held(&pagemaps_lock);
	if (!pgmap)
		return NULL;

	ours = pgmap->owner == &pagemaps_lock;
	put_dev_pagemap(pgmap);
	return ours ? container_of(pgmap, struct annex_pagemap, pgmap) : ERR_PTR(-EBUSY);
}

/*
 * memremap_pages() asks for write-back, and takes another type only from a
 * reservation that it overlaps. A mapping made on fault has none: lend it one.
 */
static int remap_as(struct annex_pagemap *map, const struct annex_run *run)
{
	phys_addr_t inside = max_t(phys_addr_t, annex_run_start(run), map->pgmap.range.start);
	void __iomem *reservation = NULL;
	void *mapped;

	if (run->cache != ANNEX_CACHED) {
		reservation = run->cache == ANNEX_UNCACHED ? ioremap(inside, PAGE_SIZE) :
							     ioremap_wc(inside, PAGE_SIZE);
		if (!reservation)
			return -EBUSY;
	}
	mapped = memremap_pages(&map->pgmap, NUMA_NO_NODE);
	if (reservation)
		iounmap(reservation);
	if (IS_ERR(mapped))
		return PTR_ERR(mapped) == -ENOMEM ? -ENOMEM : -EBUSY;

	map->cache = annex_arch_linear_cache_mode(PHYS_PFN(inside));
	if (map->cache != run->cache) {
		memunmap_pages(&map->pgmap);
		return -EBUSY;
	}
	return 0;
}

static struct range gap_around(phys_addr_t addr, phys_addr_t lowest, phys_addr_t highest)
{
	phys_addr_t start = addr, end = addr + ANNEX_STEP;

	while (start > lowest && !find(start - ANNEX_STEP))
		start -= ANNEX_STEP;
	while (end < highest && !find(end))
		end += ANNEX_STEP;
	return (struct range){ .start = start, .end = end - 1 };
}

static int charge_gap(struct range *gap, phys_addr_t addr, const struct annex_steps *steps,
		      struct annex_account *account)
{
	*gap = gap_around(addr, steps->wide_start, steps->wide_end);
	if (atomic64_read(&account->used[ANNEX_PAGEMAP_BYTES]) + range_len(gap) >
	    annex_limit(ANNEX_PAGEMAP_BYTES))
		*gap = gap_around(addr, steps->start, steps->end);
	return annex_charge(account, ANNEX_PAGEMAP_BYTES, range_len(gap));
}

static struct annex_pagemap *create(phys_addr_t addr, const struct annex_steps *steps,
				    const struct annex_run *run, struct annex_account *account)
{
	phys_addr_t owner = run->bar ? run->bar->start : 0;
	struct annex_pagemap *map;
	int ret;

	if (had_recent_conflict(owner))
		return ERR_PTR(-EBUSY);

	map = kzalloc(sizeof(*map), GFP_KERNEL_ACCOUNT);
	if (!map)
		return ERR_PTR(-ENOMEM);

	ret = charge_gap(&map->pgmap.range, addr, steps, account);
	if (ret)
		goto err_free;

	map->pgmap.type = MEMORY_DEVICE_GENERIC;
	map->pgmap.nr_range = 1;
	map->pgmap.owner = &pagemaps_lock;
	ret = remap_as(map, run);
	if (ret == -EBUSY)
		note_conflict(owner);
	if (ret)
		goto err_uncharge;

	map->account = annex_account_hold(account);
	INIT_LIST_HEAD(&map->unfenced_pds);
	INIT_LIST_HEAD(&map->linger_node);
	__module_get(THIS_MODULE);
	return map;

err_uncharge:
	annex_uncharge(account, ANNEX_PAGEMAP_BYTES, range_len(&map->pgmap.range));
err_free:
	kfree(map);
	return ERR_PTR(ret);
}

static bool is_alive(const struct unfenced_pd *pd)
{
	if (pd->kernel)
		return READ_ONCE(pd->kernel->ibpd);
	return annex_witness_is_alive(pd->witness);
}

static void forget_dead_pds(struct annex_pagemap *map)
{
	struct unfenced_pd *pd, *next;

	list_for_each_entry_safe(pd, next, &map->unfenced_pds, node) {
		if (is_alive(pd))
			continue;
		if (pd->kernel)
			annex_kernel_pd_put(pd->kernel);
		else
			annex_witness_put(pd->witness);
		list_del(&pd->node);
		kfree(pd);
	}
}

static int note_unfenced_pd(struct annex_pagemap *map, struct ib_pd *ibpd,
			    struct annex_kernel_pd *kernel)
{
	struct unfenced_pd *pd;

	list_for_each_entry(pd, &map->unfenced_pds, node)
		if (pd->kernel == kernel && (kernel || annex_witness_is_of(pd->witness, ibpd)))
			return 0;

	forget_dead_pds(map);
	pd = kzalloc(sizeof(*pd), GFP_KERNEL_ACCOUNT);
	if (!pd)
		return -ENOMEM;

	pd->kernel = kernel;
	if (kernel)
		kref_get(&kernel->ref);
	else
		pd->witness = annex_user_pd_witness_get(ibpd);
	list_add(&pd->node, &map->unfenced_pds);
	map->seen_unfenced = true;
	return 0;
}

static bool pages_in_use(struct annex_pagemap *map)
{
	unsigned long pfn = PHYS_PFN(map->pgmap.range.start);

	forget_dead_pds(map);
	if (!list_empty(&map->unfenced_pds))
		return true;

	for (; map->seen_unfenced && pfn <= PHYS_PFN(map->pgmap.range.end); pfn++)
		if (page_ref_count(pfn_to_page(pfn)) != 1)
			return true;
	return false;
}

static void retry_lingering(struct work_struct *work);
static DECLARE_DELAYED_WORK(linger_work, retry_lingering);

static void release_or_linger(struct annex_pagemap *map)
{
	lockdep_assert_held(&pagemaps_lock);
	list_del_init(&map->linger_node);

	if (pages_in_use(map)) {
		list_add(&map->linger_node, &lingering);
		queue_delayed_work(annex_iomem_wq, &linger_work, LINGER_POLL);
		return;
	}

	memunmap_pages(&map->pgmap);
	annex_uncharge(map->account, ANNEX_PAGEMAP_BYTES, range_len(&map->pgmap.range));
	annex_account_put(map->account);
	kfree(map);
	module_put(THIS_MODULE);
}

static void retry_lingering(struct work_struct *work)
{
	struct annex_pagemap *map, *next;

	mutex_lock(&pagemaps_lock);
	list_for_each_entry_safe(map, next, &lingering, linger_node)
		release_or_linger(map);
	mutex_unlock(&pagemaps_lock);
}

static int make_room(struct annex_pagemap_set *set)
{
	struct annex_pagemap **maps;

	/* The array is full whenever the count is a power of two. */
	if (set->count && !is_power_of_2(set->count))
		return 0;

	maps = krealloc_array(set->maps, max(set->count * 2, 1U), sizeof(*maps),
			      GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!maps)
		return -ENOMEM;
	set->maps = maps;
	return 0;
}

static int get_steps(struct annex_pagemap_set *set, const struct annex_steps *steps,
		     const struct annex_run *run, struct annex_account *account)
{
	struct annex_pagemap *map;
	phys_addr_t addr;
	int ret;

	for (addr = steps->start; addr < steps->end; addr = map->pgmap.range.end + 1) {
		ret = make_room(set);
		if (ret)
			return ret;

		map = find(addr) ?: create(addr, steps, run, account);
		if (IS_ERR(map))
			return PTR_ERR(map);
		/* Two mappings of one page with different types are not coherent. */
		if (map->cache != run->cache)
			return -EBUSY;

		if (set->count && set->maps[set->count - 1] == map)
			continue;
		map->users++;
		list_del_init(&map->linger_node);
		set->maps[set->count++] = map;
	}
	return 0;
}

/* Gives pages to the runs of @range that are not RAM. */
int annex_pagemaps_get(struct annex_pagemap_set *set, const struct annex_range *range,
		       struct annex_file *file)
{
	bool trusted = annex_file_trusted(file);
	const struct annex_run *run;
	struct annex_steps steps;
	int ret = 0;

	mutex_lock(&pagemaps_lock);
	annex_for_each_run(run, range) {
		if (run->is_ram)
			continue;
		ret = annex_steps_plan(&steps, range, run, trusted);
		if (!ret)
			ret = get_steps(set, &steps, run, file->account);
		if (ret)
			break;
		cond_resched();
	}
	mutex_unlock(&pagemaps_lock);

	if (ret)
		annex_pagemaps_put(set);
	return ret;
}

/*
 * siw can touch an MR's pages after the MR is gone. Call this before giving it
 * @set's pages: they are then kept until the pinned PD @ibpd, and so all its QPs,
 * are destroyed. @kernel is set for a PD of the module's own. Returns 0 or -ENOMEM.
 */
int annex_pagemaps_outlast(struct annex_pagemap_set *set, struct ib_pd *ibpd,
			   struct annex_kernel_pd *kernel)
{
	int ret = 0;
	u32 i;

	if (!set->count)
		return 0;

	mutex_lock(&pagemaps_lock);
	for (i = 0; !ret && i < set->count; i++)
		ret = note_unfenced_pd(set->maps[i], ibpd, kernel);
	mutex_unlock(&pagemaps_lock);
	return ret;
}

void annex_pagemaps_put(struct annex_pagemap_set *set)
{
	if (!set->maps)
		return;

	mutex_lock(&pagemaps_lock);
	while (set->count) {
		struct annex_pagemap *map = set->maps[--set->count];

		if (!--map->users)
			release_or_linger(map);
	}
	mutex_unlock(&pagemaps_lock);

	kfree(set->maps);
	set->maps = NULL;
}

/* No pagemap is left, since each holds the module. */
void annex_pagemaps_exit(void)
{
	cancel_delayed_work_sync(&linger_work);
}
