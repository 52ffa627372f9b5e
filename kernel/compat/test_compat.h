/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Kernel differences that only the test-only modules meet. */
#ifndef ANNEX_TEST_COMPAT_H
#define ANNEX_TEST_COMPAT_H

#include <linux/mm.h>

#include "probed.h"

#ifndef ANNEX_HAVE_VM_FLAGS_SET
static inline void vm_flags_set(struct vm_area_struct *vma, vm_flags_t flags)
{
	vma->vm_flags |= flags;
}
#endif

#ifndef ANNEX_HAVE_INVALIDATE_MAPPINGS_OP
#define invalidate_mappings move_notify
#endif

#ifdef ANNEX_HAVE_REVOCABLE_IMPORT
#define TEST_HAS_REVOCABLE_IMPORT 1
#else
#define TEST_HAS_REVOCABLE_IMPORT 0
#define ib_umem_dmabuf_get_pinned_revocable_and_lock(...) ERR_PTR(-EOPNOTSUPP)
#define ib_umem_dmabuf_set_revoke_locked(umem, revoke, context) ((void)(umem), (revoke)(context))
#endif

#ifdef ANNEX_HAVE_PEER_MEMORY
#define TEST_HAS_PEER_MEMORY 1
#define test_umem_is_peer(umem) ((umem)->is_peer)
#else
#define TEST_HAS_PEER_MEMORY 0
#define test_umem_is_peer(umem) ((void)(umem), false)
#define ib_umem_get_peer(...) ERR_PTR(-EOPNOTSUPP)
#define ib_umem_activate_invalidation_notifier(umem, stop_dma, data) ((stop_dma)(umem, data))
#define ib_umem_stop_invalidation_notifier(umem) ((void)(umem))
#endif

/* uverbs once allowed only the commands that a driver had listed. Later it lists them itself. */
#define test_allow_user_verbs(ibdev)                                                        \
	((ibdev)->uverbs_cmd_mask |=                                                        \
	 BIT_ULL(IB_USER_VERBS_CMD_GET_CONTEXT) | BIT_ULL(IB_USER_VERBS_CMD_QUERY_DEVICE) | \
	 BIT_ULL(IB_USER_VERBS_CMD_QUERY_PORT) | BIT_ULL(IB_USER_VERBS_CMD_ALLOC_PD) |      \
	 BIT_ULL(IB_USER_VERBS_CMD_DEALLOC_PD) | BIT_ULL(IB_USER_VERBS_CMD_OPEN_XRCD) |     \
	 BIT_ULL(IB_USER_VERBS_CMD_CLOSE_XRCD) | BIT_ULL(IB_USER_VERBS_CMD_CREATE_QP) |     \
	 BIT_ULL(IB_USER_VERBS_CMD_DESTROY_QP))

#ifndef ANNEX_HAVE_KERNEL_CAP_FLAGS
#define kernel_cap_flags device_cap_flags
#define IBK_LOCAL_DMA_LKEY IB_DEVICE_LOCAL_DMA_LKEY
#endif

/*
 * TEST_QP_OPS() names a driver's two functions, which are written for a core that allocates
 * the QP. TEST_DEFINE_QP_OPS() comes first. Port numbers grew at about the same time.
 */
#ifdef ANNEX_HAVE_CORE_ALLOCATES_QPS
#define TEST_PORT u32
#define TEST_DEFINE_QP_OPS(type, ...) static_assert(!offsetof(struct type, ibqp))
#define TEST_QP_OPS(type, create, destroy) \
	.create_qp = (create), .destroy_qp = (destroy), INIT_RDMA_OBJ_SIZE(ib_qp, type, ibqp)
#else
#define TEST_PORT u8
#define TEST_DEFINE_QP_OPS(type, create, destroy)                                           \
	static struct ib_qp *create##_whole(struct ib_pd *pd, struct ib_qp_init_attr *attr, \
					    struct ib_udata *udata)                         \
	{                                                                                   \
		struct type *qp = kzalloc(sizeof(*qp), GFP_KERNEL | __GFP_NOFAIL);          \
		int ret;                                                                    \
		/* The core once left this to the driver. */                                \
		qp->ibqp.device = pd ? pd->device : attr->xrcd->device;                     \
		ret = create(&qp->ibqp, attr, udata);                                       \
		if (ret)                                                                    \
			kfree(qp);                                                          \
		return ret ? ERR_PTR(ret) : &qp->ibqp;                                      \
	}                                                                                   \
	static int destroy##_whole(struct ib_qp *qp, struct ib_udata *udata)                \
	{                                                                                   \
		destroy(qp, udata);                                                         \
		kfree(qp);                                                                  \
		return 0;                                                                   \
	}                                                                                   \
	static_assert(!offsetof(struct type, ibqp))
#define TEST_QP_OPS(type, create, destroy) \
	.create_qp = create##_whole, .destroy_qp = destroy##_whole
#endif

#ifdef ANNEX_HAVE_CREATE_CQ_WITH_ATTRS
#define CREATE_CQ_TAIL struct uverbs_attr_bundle *attrs
#else
#define CREATE_CQ_TAIL struct ib_udata *udata
#endif

#ifdef ANNEX_HAVE_DMAH
#define REG_USER_MR_TAIL struct ib_dmah *dmah, struct ib_udata *udata
#else
#define REG_USER_MR_TAIL struct ib_udata *udata
#endif

/* What follows the access flags in reg_user_mr_dmabuf(). */
#if defined(ANNEX_HAVE_DMAH)
#define REG_DMABUF_TAIL struct ib_dmah *dmah, struct uverbs_attr_bundle *attrs
#elif defined(ANNEX_HAVE_REG_DMABUF_WITH_ATTRS)
#define REG_DMABUF_TAIL struct uverbs_attr_bundle *attrs
#else
#define REG_DMABUF_TAIL struct ib_udata *udata
#endif

#endif
