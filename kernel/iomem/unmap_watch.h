/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef ANNEX_UNMAP_WATCH_H
#define ANNEX_UNMAP_WATCH_H

#include <linux/mmu_notifier.h>

struct annex_unmap_watch {
	struct mmu_interval_notifier notifier;
	bool inserted;
	/* Whoever takes this away ends the watch. */
	struct file *file;
	void (*ended)(struct annex_unmap_watch *watch);
};

int annex_unmap_watch_start(struct annex_unmap_watch *watch, unsigned long addr,
			    void (*ended)(struct annex_unmap_watch *watch));
void annex_unmap_watch_end(struct annex_unmap_watch *watch);

#endif
