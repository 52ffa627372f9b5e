// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* As probes.c, for the test-only modules. */
#include <linux/dma-buf.h>
#include <linux/mm.h>
#include <rdma/ib_umem.h>
#include <rdma/ib_verbs.h>

#ifdef PROBE_VM_FLAGS_SET
void (*probe)(struct vm_area_struct *, vm_flags_t) = vm_flags_set;
#endif

#ifdef PROBE_INVALIDATE_MAPPINGS_OP
size_t probe = offsetof(struct dma_buf_attach_ops, invalidate_mappings);
#endif

#ifdef PROBE_REVOCABLE_IMPORT
void *probe = ib_umem_dmabuf_get_pinned_revocable_and_lock;
#endif

#ifdef PROBE_REG_DMABUF_WITH_ATTRS
struct ib_mr *reg(struct ib_pd *, u64, u64, u64, int, int, struct uverbs_attr_bundle *);
const struct ib_device_ops probe = { .reg_user_mr_dmabuf = reg };
#endif

#ifdef PROBE_DMAH
size_t probe = sizeof(struct ib_dmah);
#endif

#ifdef PROBE_CREATE_CQ_WITH_ATTRS
int create(struct ib_cq *, const struct ib_cq_init_attr *, struct uverbs_attr_bundle *);
const struct ib_device_ops probe = { .create_cq = create };
#endif

#ifdef PROBE_PEER_MEMORY
void *probe = ib_umem_get_peer;
#endif

#ifdef PROBE_CORE_ALLOCATES_QPS
size_t probe = offsetof(struct ib_device, ops.size_ib_qp);
#endif

#ifdef PROBE_KERNEL_CAP_FLAGS
size_t probe = offsetof(struct ib_device_attr, kernel_cap_flags);
#endif
