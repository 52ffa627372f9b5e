// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <linux/slab.h>

#include "core/kernel_pd.h"

/*
 * A kernel PD comes with an MR over all of memory, which peers would share the
 * PD with. It grants no remote access, but some releases of siw do not check
 * that for a READ. We never use it, so it goes, as in ib_dealloc_pd().
 */
static int drop_dma_mr(struct ib_pd *ibpd)
{
	int ret = ibpd->__internal_mr ? ibpd->device->ops.dereg_mr(ibpd->__internal_mr, NULL) : 0;

	if (!ret)
		ibpd->__internal_mr = NULL;
	return ret;
}

struct annex_kernel_pd *annex_kernel_pd_alloc(struct ib_device *ibdev)
{
	struct annex_kernel_pd *pd;
	int ret;

	pd = kzalloc(sizeof(*pd), GFP_KERNEL_ACCOUNT);
	if (!pd)
		return ERR_PTR(-ENOMEM);

	kref_init(&pd->ref);
	pd->ibpd = ib_alloc_pd(ibdev, 0);
	ret = PTR_ERR_OR_ZERO(pd->ibpd);
	if (ret)
		goto err_free;
	ret = drop_dma_mr(pd->ibpd);
	if (ret)
		goto err_dealloc;
	return pd;

err_dealloc:
	ib_dealloc_pd(pd->ibpd);
err_free:
	kfree(pd);
	return ERR_PTR(ret);
}

/* Keeps the caller's reference. */
void annex_kernel_pd_dealloc(struct annex_kernel_pd *pd)
{
	ib_dealloc_pd(pd->ibpd);
	WRITE_ONCE(pd->ibpd, NULL);
}

static void free_pd(struct kref *ref)
{
	kfree(container_of(ref, struct annex_kernel_pd, ref));
}

void annex_kernel_pd_put(struct annex_kernel_pd *pd)
{
	kref_put(&pd->ref, free_pd);
}
