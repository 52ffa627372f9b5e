/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Enough of efa's ABI for its stock provider to open a test device and allocate a PD. */
#ifndef EFA_CONTEXT_H
#define EFA_CONTEXT_H

#include <rdma/efa-abi.h>
#include <rdma/ib_verbs.h>

struct plain_pd {
	struct ib_pd ibpd;
};

struct plain_context {
	struct ib_ucontext ibcontext;
};

static inline int efa_context_alloc(struct ib_ucontext *context, struct ib_udata *udata)
{
	struct efa_ibv_alloc_ucontext_resp reply = {
		.cmds_supp_udata_mask = EFA_USER_CMDS_SUPP_UDATA_CREATE_AH,
	};

	return ib_copy_to_udata(udata, &reply, min(sizeof(reply), udata->outlen));
}

static inline void context_needs_nothing(struct ib_ucontext *context)
{
}

static inline int pd_needs_nothing(struct ib_pd *pd, struct ib_udata *udata)
{
	return 0;
}

static const struct ib_device_ops efa_context_ops = {
	.owner = THIS_MODULE,
	.driver_id = RDMA_DRIVER_EFA,
	.uverbs_abi_ver = EFA_UVERBS_ABI_VERSION,
	.alloc_pd = pd_needs_nothing,
	.alloc_ucontext = efa_context_alloc,
	.dealloc_pd = pd_needs_nothing,
	.dealloc_ucontext = context_needs_nothing,
	.disassociate_ucontext = context_needs_nothing,
	INIT_RDMA_OBJ_SIZE(ib_pd, plain_pd, ibpd),
	INIT_RDMA_OBJ_SIZE(ib_ucontext, plain_context, ibcontext),
};

#endif
