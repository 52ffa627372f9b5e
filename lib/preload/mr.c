// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* libibverbs's calls on MRs. Ordinary memory goes on to the very function that was called. */
#include <errno.h>
#include <stdlib.h>

#include "preload.h"

REPLACES("ibv_reg_mr@@IBVERBS_1.1")
struct ibv_mr *preload_reg_mr(struct ibv_pd *pd, void *addr, size_t length, int access)
{
	if (is_ours_to_register(addr, length, access))
		return register_io(pd, addr, length, (uintptr_t)addr, access);
	return STOCK(preload_reg_mr, "ibv_reg_mr", "IBVERBS_1.1")(pd, addr, length, access);
}

REPLACES("ibv_reg_mr_iova@@IBVERBS_1.7")
struct ibv_mr *preload_reg_mr_iova(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
				   int access)
{
	if (is_ours_to_register(addr, length, access))
		return register_io(pd, addr, length, iova, access);
	return STOCK(preload_reg_mr_iova, "ibv_reg_mr_iova", "IBVERBS_1.7")(pd, addr, length, iova,
									    access);
}

REPLACES("ibv_reg_mr_iova2@@IBVERBS_1.8")
struct ibv_mr *preload_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
				    unsigned int access)
{
	if (is_ours_to_register(addr, length, access))
		return register_io(pd, addr, length, iova, access);
	return STOCK(preload_reg_mr_iova2, "ibv_reg_mr_iova2", "IBVERBS_1.8")(pd, addr, length,
									      iova, access);
}

/* A program that looks this up finds it even where libibverbs has none, so it has to work. */
REPLACES("ibv_reg_mr_ex@@IBVERBS_1.15")
struct ibv_mr *preload_reg_mr_ex(struct ibv_pd *pd, struct mr_init_attr *attr)
{
	typeof(&preload_reg_mr_ex) stock =
		STOCK(preload_reg_mr_ex, "ibv_reg_mr_ex", "IBVERBS_1.15");
	bool io = attr->comp_mask & MR_INIT_ADDR &&
		  is_ours_to_register(attr->addr, attr->length, attr->access);

	if (stock && !io)
		return stock(pd, attr);

	if ((attr->comp_mask & ~(uint64_t)MR_INIT_IOVA) != MR_INIT_ADDR) {
		explain("ibv_reg_mr_ex() takes only an address and an IOVA here");
		errno = EOPNOTSUPP;
		return NULL;
	}
	return preload_reg_mr_iova2(
		pd, attr->addr, attr->length,
		attr->comp_mask & MR_INIT_IOVA ? attr->iova : (uintptr_t)attr->addr, attr->access);
}

REPLACES("ibv_dereg_mr@@IBVERBS_1.1")
int preload_dereg_mr(struct ibv_mr *mr)
{
	if (ibx_is_io_mr(mr))
		return ibx_dereg_mr(mr) ? errno : 0;
	return STOCK(preload_dereg_mr, "ibv_dereg_mr", "IBVERBS_1.1")(mr);
}

REPLACES("ibv_rereg_mr@@IBVERBS_1.1")
int preload_rereg_mr(struct ibv_mr *mr, int flags, struct ibv_pd *pd, void *addr, size_t length,
		     int access)
{
	if (ibx_is_io_mr(mr) ||
	    (flags & IBV_REREG_MR_CHANGE_TRANSLATION && ibx_is_io_memory(addr, length))) {
		explain("I/O memory cannot be re-registered: deregister, and register anew");
		errno = EOPNOTSUPP;
		/* This one says that the old MR is still valid. */
		return IBV_REREG_MR_ERR_INPUT;
	}
	return STOCK(preload_rereg_mr, "ibv_rereg_mr", "IBVERBS_1.1")(mr, flags, pd, addr, length,
								      access);
}

REPLACES("ibv_unimport_mr@@IBVERBS_1.10")
void preload_unimport_mr(struct ibv_mr *mr)
{
	if (ibx_is_io_mr(mr))
		explain("ibv_unimport_mr() ignored: this MR was not imported");
	else
		STOCK(preload_unimport_mr, "ibv_unimport_mr", "IBVERBS_1.10")(mr);
}

REPLACES("ibv_reg_mr@IBVERBS_1.0")
struct mr_1_0 *preload_reg_mr_1_0(struct pd_1_0 *pd, void *addr, size_t length, int access)
{
	struct ibv_mr *real;
	struct mr_1_0 *mr;

	if (!is_ours_to_register(addr, length, access))
		return STOCK(preload_reg_mr_1_0, "ibv_reg_mr", "IBVERBS_1.0")(pd, addr, length,
									      access);

	mr = malloc(sizeof(*mr));
	real = mr ? register_io(pd->real, addr, length, (uintptr_t)addr, access) : NULL;
	if (!real) {
		free(mr);
		return NULL;
	}
	*mr = (struct mr_1_0){ pd->context, pd, real->handle, real->lkey, real->rkey, real };
	return mr;
}

REPLACES("ibv_dereg_mr@IBVERBS_1.0")
int preload_dereg_mr_1_0(struct mr_1_0 *mr)
{
	if (!ibx_is_io_mr(mr->real))
		return STOCK(preload_dereg_mr_1_0, "ibv_dereg_mr", "IBVERBS_1.0")(mr);
	if (ibx_dereg_mr(mr->real))
		return errno;
	free(mr);
	return 0;
}
