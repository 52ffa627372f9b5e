// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * siw: it goes on with a transfer after deregistration, and its socket buffers
 * keep pages for as long as a peer stalls. So its fence is a best effort.
 */
#include <linux/delay.h>
#include <linux/scatterlist.h>

#include "iomem/loopback.h"
#include "iomem/softmr.h"

#define MAX_RUNS 256
#define DRAIN_TIME (HZ / 5)

static bool has_ram(const struct annex_range *range)
{
	const struct annex_run *run;

	annex_for_each_run(run, range)
		if (run->is_ram)
			return true;
	return false;
}

static unsigned long ram_page_refs(const struct annex_range *range)
{
	const struct annex_run *run;
	unsigned long refs = 0, i;

	annex_for_each_run(run, range)
		for (i = 0; run->is_ram && i < run->nr_pages; i++)
			refs += page_count(pfn_to_page(run->pfn + i));
	return refs;
}

static void siw_prepare(struct annex_soft_mr *soft)
{
	soft->idle_page_refs = ram_page_refs(&soft->region.range);
}

/* A transfer in progress looks up each page anew, and fails past the table's end. */
static void shrink_to_one_byte(struct annex_soft_mr *soft)
{
	const struct annex_range *range = &soft->region.range;
	struct scatterlist sg;

	sg_init_table(&sg, 1);
	sg_set_page(&sg, pfn_to_page(range->runs[0].pfn), 1, offset_in_page(range->addr));
	if (ib_dma_map_sg(soft->mr->device, &sg, 1, DMA_BIDIRECTIONAL))
		ib_map_mr_sg(soft->mr, &sg, 1, NULL, PAGE_SIZE);
}

static void siw_fence(struct annex_soft_mr *soft)
{
	unsigned long deadline;

	shrink_to_one_byte(soft);
	WARN_ON_ONCE(ib_dereg_mr(soft->mr));

	/*
	 * Data is placed from softirq. Nothing waits for siw's sending thread, but
	 * where RAM is about to change hands a slow grace period gives it time.
	 */
	if (soft->region.revocation && has_ram(&soft->region.range))
		synchronize_rcu();
	else
		synchronize_rcu_expedited();

	deadline = jiffies + DRAIN_TIME;
	while (ram_page_refs(&soft->region.range) > soft->idle_page_refs &&
	       time_before(jiffies, deadline))
		usleep_range(500, 1000);
}

const struct annex_soft_driver annex_siw_driver = {
	/* siw holds the length of a run in an int. */
	.max_length = INT_MAX & PAGE_MASK,
	.max_runs = MAX_RUNS,
	.completion_timeout = 30 * HZ,
	.connect = annex_loopback_connect,
	.disconnect = annex_loopback_disconnect,
	.prepare = siw_prepare,
	.fence = siw_fence,
};
