/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef IBX_INTERNAL_H
#define IBX_INTERNAL_H

#include <errno.h>
#include <stdbool.h>

#include <infiniband/annex.h>
#include <rdma/ib_annex.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

static inline int fail(int error)
{
	errno = error;
	return -1;
}

static inline void *fail_null(int error)
{
	errno = error;
	return NULL;
}

/* libibverbs exports these for its providers, and installs no header for them. */
int ibv_dontfork_range(void *base, size_t size);
int ibv_dofork_range(void *base, size_t size);

/* lock.c */
void library_lock(void);
void library_unlock(void);

/* node.c */
int node_fd(void);
unsigned int node_generation(void);
int node_ioctl(unsigned long command, void *args);
void node_forget_in_child(void);

/* event.c */
void events_forget_in_child(void);

/* range.c */
int range_probe(const void *addr, size_t length, struct ib_annex_probe_range *probe);

/* query.c */
int query_device(struct ibv_context *context, struct ib_annex_query_device *query);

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
