// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <linux/slab.h>

#include "compat/ib_private.h"
#include "core/kernel_pd.h"

/* Returns a PD with one reference, or an error. */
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
	ret = annex_pd_drop_dma_mr(pd->ibpd);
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
