/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef ANNEX_REGION_H
#define ANNEX_REGION_H

#include <linux/mmu_notifier.h>
#include <rdma/ib_annex.h>

#include "core/device.h"
#include "core/file.h"
#include "iomem/range.h"

struct annex_region;

/* A back end. It embeds the region at the start of a kmalloc'ed struct. */
struct annex_region_ops {
	enum ib_annex_backend backend;
	/* Makes the runs reachable through annex_region_commit(), or undoes all. */
	int (*bind)(struct annex_region *region);
	/* Ends access. It runs in mmu notifiers, so it must not enter reclaim. */
	void (*fence)(struct annex_region *region);
	/* Releases what bind took, after the fence. It cannot fail. */
	void (*unbind)(struct annex_region *region);
};

enum annex_region_state {
	ANNEX_BINDING,
	ANNEX_LIVE,
	ANNEX_FENCED,
};

/* What is listed of a region, also after its runs are gone. */
struct annex_region_summary {
	struct pid *pid;
	u32 device_index;
	u32 nr_runs;
	phys_addr_t phys_start;
	phys_addr_t phys_end;
};

/*
 * Lock order:
 *   reap_lock
 *     the back end's locks, and that of the PCI watches
 *       reclaim and mmu notifiers
 *         lock
 */
struct annex_region {
	const struct annex_region_ops *ops;
	/* The back end fills in the request before annex_region_start(). */
	struct annex_range range;
	u64 user_data;
	/* If set, it is called instead of posting an event. */
	void (*revoked)(void *owner);
	void *owner;
	struct kref ref;
	u32 id;
	struct annex_file *file;
	struct mmu_interval_notifier notifier;
	unsigned long walk_seq;
	struct list_head bars;
	struct annex_region_summary summary;

	/* Covered by the lock of the region table. */
	struct list_head file_node;
	bool published;

	/* Covers the next three, and orders commit against revocation. */
	struct mutex lock;
	enum annex_region_state state;
	enum ib_annex_revocation revocation;
	bool walk_outdated;

	/* Covers the next two, and orders bind against unbind. */
	struct mutex reap_lock;
	struct annex_device *device;
	bool bound;
	struct work_struct reap_work;
};

extern struct workqueue_struct *annex_iomem_wq;

void annex_region_init(struct annex_region *region, const struct annex_region_ops *ops,
		       struct annex_file *file, u64 user_data);
int annex_region_start(struct annex_region *region);
int annex_region_commit(struct annex_region *region, struct annex_device *device,
			int (*expose)(struct annex_region *region));
int annex_region_commit_on(struct annex_region *region, u32 device_index);
int annex_region_finish(struct annex_region *region, int error);
void annex_region_revoke(struct annex_region *region, enum ib_annex_revocation why);
enum ib_annex_revocation annex_region_revocation(struct annex_region *region);
int annex_region_settle(struct annex_region *region);
void annex_region_destroy(struct annex_region *region);

struct annex_region *annex_region_get(struct annex_file *file, u32 id);
struct annex_region *annex_region_get_next(unsigned long *id);
void annex_region_put(struct annex_region *region);

void annex_regions_close_file(struct annex_file *file);
void annex_regions_remove_device(struct annex_device *device);

#endif
