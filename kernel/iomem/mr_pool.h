/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef ANNEX_MR_POOL_H
#define ANNEX_MR_POOL_H

#include <linux/slab.h>
#include <rdma/ib_verbs.h>

#include "core/account.h"

/* rxe keeps a table of 16 bytes a page in one kmalloc, and WARNs if that is too large. */
#define ANNEX_RXE_BYTES_PER_PAGE 16
#define ANNEX_RXE_MAX_PAGES (KMALLOC_MAX_SIZE / ANNEX_RXE_BYTES_PER_PAGE)

struct annex_pooled_mr {
	struct list_head node;
	struct ib_mr *mr;
	/* It has room for 2^order pages. */
	unsigned int order;
	struct annex_account *account;
};

struct annex_mr_pool {
	struct ib_pd *home;
	/* Covers the lists. */
	spinlock_t lock;
	struct list_head spare[ilog2(ANNEX_RXE_MAX_PAGES) + 1];
};

void annex_mr_pool_init(struct annex_mr_pool *pool, struct ib_pd *home);
struct annex_pooled_mr *annex_mr_pool_take(struct annex_mr_pool *pool, unsigned long nr_pages,
					   struct annex_account *account);
void annex_mr_pool_return(struct annex_mr_pool *pool, struct annex_pooled_mr *pooled);
bool annex_mr_pool_is_empty(struct annex_mr_pool *pool);
void annex_mr_pool_destroy(struct annex_mr_pool *pool);

#endif
