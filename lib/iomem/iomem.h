/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What the files for I/O memory call of each other. */
#ifndef IBX_IOMEM_H
#define IBX_IOMEM_H

#include "lib/core/core.h"

/* libibverbs exports these for its providers, and installs no header for them. */
int ibv_dontfork_range(void *base, size_t size);
int ibv_dofork_range(void *base, size_t size);

/* range.c */
int range_probe(const void *addr, size_t length, struct ib_annex_probe_range *probe);

/* softmr.c */
int softmr_register(struct ibv_pd *pd, struct ib_annex_reg_mr *request);

/* dmabuf.c */
struct ibv_mr *dmabuf_register(struct ibv_pd *pd, struct ib_annex_reg_mr *request,
			       const struct ib_annex_query_device *device);

/* cookie.c */
/* A notice with this bit is for an exported dma-buf, and the rest is its address. */
#define COOKIE_IS_ADDRESS (1ULL << 63)

uint64_t cookie_create(struct ibv_mr *mr);
bool cookie_lookup(uint64_t cookie, struct ibx_revocation *notice);
void cookie_destroy(uint64_t cookie);

#endif
