// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * A stand-in for libibverbs that needs no device. It takes any memory, as a peer-memory
 * client would, but for NULL. Each key is COPY, which tells one build from another.
 */
#include <errno.h>
#include <stdlib.h>

#include "verbs.h"

static int query_port(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attr,
		      size_t size)
{
	return EOPNOTSUPP;
}

static struct verbs_context extended = {
	.query_port = query_port,
	.sz = sizeof(extended),
	.context.abi_compat = __VERBS_ABI_IS_EXTENDED,
};

__be64 ibv_get_device_guid(struct ibv_device *device)
{
	return 0;
}

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
	static struct ibv_pd pd = { .context = &extended.context };

	return &pd;
}

int ibv_close_device(struct ibv_context *context)
{
	return context == &extended.context ? 0 : -1;
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
				unsigned int access)
{
	struct ibv_mr *mr;

	if (!addr) {
		errno = EFAULT;
		return NULL;
	}
	mr = malloc(sizeof(*mr));
	*mr = (struct ibv_mr){ pd->context, pd, addr, length, .lkey = COPY };
	return mr;
}

struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *addr, size_t length, int access)
{
	return ibv_reg_mr_iova2(pd, addr, length, (uintptr_t)addr, access);
}

struct ibv_mr *ibv_reg_mr_ex(struct ibv_pd *pd, struct mr_init_attr *attr)
{
	return ibv_reg_mr(pd, attr->addr, attr->length, attr->access);
}

struct ibv_mr *ibv_reg_buf_mr(struct ibv_pd *pd, void *buf, void *addr, size_t length, int access)
{
	struct mr_init_attr attr = { length, access, MR_INIT_BUF | MR_INIT_ADDR, .addr = addr };

	return ibv_reg_mr_ex(pd, &attr);
}

int ibv_dereg_mr(struct ibv_mr *mr)
{
	if (mr->lkey != COPY)
		return EINVAL;
	free(mr);
	return 0;
}
