/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef ANNEX_UCM_FILE_H
#define ANNEX_UCM_FILE_H

#include <linux/if_ether.h>
#include <rdma/ib_ucm.h>
#include <rdma/ib_verbs.h>

#include "core/account.h"
#include "core/cdev.h"
#include "core/chain.h"

struct ucm_device {
	struct annex_node node;
	/* Commands read-lock it while they use the device, and touch no user memory meanwhile. */
	struct rw_semaphore lock;
	bool gone;
	/* Changed under the read lock and files_lock; removal walks it under the write lock. */
	struct list_head files;
	spinlock_t files_lock;
};

/* The last neighbour that was looked up, which spares a burst of requests the work. */
struct ucm_route {
	union ib_gid sgid;
	union ib_gid dgid;
	int ifindex;
	unsigned long expires;
	u8 dmac[ETH_ALEN];
	u8 hop_limit;
};

struct ucm_file {
	struct kref ref;
	struct ucm_device *device;
	struct list_head node;
	struct annex_account *account;
	struct mem_cgroup *memcg;
	struct net *net;
	bool opener_privileged;
	struct annex_chain chain;
	/* Covers the rest, and most of each ID. */
	spinlock_t lock;
	struct list_head ids;
	bool closing;
	struct ucm_route route;
};

static inline struct ib_device *ucm_ibdev(struct ucm_file *file)
{
	return file->device->node.ibdev;
}

int annex_ucm_enter(struct ucm_file *file);
void annex_ucm_leave(struct ucm_file *file);
void annex_ucm_file_put(struct ucm_file *file);

#endif
