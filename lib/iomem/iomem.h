/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What the files for I/O memory call of each other. */
#ifndef IBX_IOMEM_H
#define IBX_IOMEM_H

#include "lib/core/core.h"
#include "pfnmap.h"

struct mr_request {
	struct ibv_pd *pd;
	void *addr;
	size_t length;
	uint64_t iova;
	unsigned int access;
	/* Rights that I/O memory lacks are dropped, and mprotect() leaves the others alone. */
	bool like_ram;
};

/* What stands behind the keys of one of our MRs: a region, a provider's MR, or both. */
struct registration {
	/* Names the region in notices. It is 0 if there is no region. */
	uint64_t cookie;
	uint32_t region_id;
	unsigned int generation;
	/* The provider's MR, over our dma-buf or over ordinary memory, and who made it. */
	struct ibv_mr *stock;
	pid_t owner;
	/* The region was offered to @stock, which need not have taken it. */
	bool offered;
	/* Our own mapping of the caller's dma-buf, or NULL. */
	void *mapping;
	size_t mapping_size;
};

struct io_mr {
	struct ibv_mr mr;
	/* Stock calls take an ibv_mr to be the start of a provider's larger struct. */
	char zeros[256];
	struct registration registration;
};

/* register.c */
struct ibv_mr *register_any(const struct mr_request *request);

/* mr.c */
struct io_mr *io_mr_alloc(struct ibv_pd *pd, void *addr, size_t length);
struct registration *registration_of(const struct ibv_mr *mr);
int registration_end(struct registration *registration);

/* adopt.c */
struct registration *adopt(struct ibv_mr *mr, struct ibv_pd *pd);
struct registration *adopted_registration(const struct ibv_mr *mr);
void adopted_free(struct ibv_mr *mr);

/* range.c */
int range_probe(const void *addr, size_t length, struct ib_annex_probe_range *probe);
bool range_was_io(const void *addr, size_t length);

/* region.c */
int region_create(unsigned long command, void *args, uint32_t *flags);
int region_destroy(uint32_t region_id);
int region_revocation(uint32_t region_id, unsigned int generation);

/* softmr.c */
int softmr_register(struct ibv_pd *pd, struct ib_annex_reg_mr *request);

/* dmabuf.c */
struct ibv_mr *dmabuf_register(struct ibv_pd *pd, struct ib_annex_reg_mr *request,
			       const struct ib_annex_query_device *device);

/* peer.c */
struct ibv_mr *peer_register(struct ibv_pd *pd, struct ib_annex_reg_mr *request);

/* trial.c */
void trial_correct(struct ibv_context *context, const struct ib_annex_query_device *device,
		   struct ibx_device_attr *attr);

/* cookie.c */
/* A notice with this bit is for an exported dma-buf, and the rest is its address. */
#define COOKIE_IS_ADDRESS (1ULL << 63)

uint64_t cookie_create(struct ibv_mr *mr);
void cookie_assign(const struct registration *registration, struct ibv_mr *mr);
bool cookie_lookup(uint64_t cookie, struct ibx_revocation *notice);
void cookie_destroy(uint64_t cookie);

#endif
