/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Kernel differences that only the test-only modules meet. */
#ifndef ANNEX_TEST_COMPAT_H
#define ANNEX_TEST_COMPAT_H

#include <linux/mm.h>

#include "probed.h"

#ifndef HAVE_VM_FLAGS_SET
static inline void vm_flags_set(struct vm_area_struct *vma, vm_flags_t flags)
{
	vma->vm_flags |= flags;
}
#endif

#ifndef HAVE_INVALIDATE_MAPPINGS_OP
#define invalidate_mappings move_notify
#endif

#ifdef HAVE_REVOCABLE_IMPORT
#define TEST_HAS_REVOCABLE_IMPORT 1
#else
#define TEST_HAS_REVOCABLE_IMPORT 0
#define ib_umem_dmabuf_get_pinned_revocable_and_lock(...) ERR_PTR(-EOPNOTSUPP)
#define ib_umem_dmabuf_set_revoke_locked(umem, revoke, context) ((void)(umem), (revoke)(context))
#endif

#ifdef HAVE_CREATE_CQ_WITH_ATTRS
#define CREATE_CQ_TAIL struct uverbs_attr_bundle *attrs
#else
#define CREATE_CQ_TAIL struct ib_udata *udata
#endif

#ifdef HAVE_DMAH
#define REG_USER_MR_TAIL struct ib_dmah *dmah, struct ib_udata *udata
#else
#define REG_USER_MR_TAIL struct ib_udata *udata
#endif

/* What follows the access flags in reg_user_mr_dmabuf(). */
#if defined(HAVE_DMAH)
#define REG_DMABUF_TAIL struct ib_dmah *dmah, struct uverbs_attr_bundle *attrs
#elif defined(HAVE_REG_DMABUF_WITH_ATTRS)
#define REG_DMABUF_TAIL struct uverbs_attr_bundle *attrs
#else
#define REG_DMABUF_TAIL struct ib_udata *udata
#endif

#endif
