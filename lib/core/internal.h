/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef IBX_INTERNAL_H
#define IBX_INTERNAL_H

#include <errno.h>
#include <stdbool.h>
#include <unistd.h>

#include <infiniband/annex.h>
#include <rdma/ib_annex.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/* 0.64 ms. The CM's own 0 means 655 ms. */
#define MIN_RNR_TIMER 12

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

/* Keeps errno, and takes -1. */
static inline void close_quietly(int fd)
{
	int error = errno;

	if (fd >= 0)
		close(fd);
	errno = error;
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

/* devnode.c */
struct devnode_kind {
	const char *pattern;
	const char *class;
	bool (*matches)(int fd, uint32_t device_index, uint32_t port);
};

int devnode_open(const struct devnode_kind *kind, struct ibv_device *device, uint32_t port);

/* context.c */
void contexts_forget_in_child(void);

/* cm/qp.c */
int cm_qp_attr_on_terms(struct ibx_cm_id id, const struct ibx_cm_terms *terms,
			struct ibv_qp_attr *attr, int *mask);

/* time.c */
int64_t now_ms(void);
/* These take and give -1 for no limit. */
int64_t deadline_after(int timeout_ms);
int time_left(int64_t deadline);

/* range.c */
int range_probe(const void *addr, size_t length, struct ib_annex_probe_range *probe);

/* query.c */
void copy_out(void *to, size_t size, const void *known, size_t known_size);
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
