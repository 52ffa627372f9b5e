/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* /dev/ibx_edu: stands in for work requests on the RDMA device edu0. */
#ifndef IBX_EDU_H
#define IBX_EDU_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define EDU_NODE "/dev/ibx_edu"
#define EDU_MAX_COPY 2048

/* How later MRs import their dma-buf. */
enum edu_importer {
	/* As mlx5: unmaps when told, and tries to map again at the next access. */
	EDU_DYNAMIC,
	/* As efa and bnxt_re: keeps its mapping whatever it is told. */
	EDU_PINNED,
	/* As newer irdma: unmaps for good when told. */
	EDU_REVOCABLE,
	/* As mlx5 without on-demand paging: it has the operation, and refuses. */
	EDU_REFUSING,
};

/* A DMA from one MR to another. No access flags are checked. */
struct edu_copy {
	__u64 from_iova;
	__u64 to_iova;
	__u32 from_key;
	__u32 to_key;
	__u32 length;
	__u32 reserved;
};

struct edu_describe {
	__u32 key;
	/* 0 if the MR is not mapped. */
	__u32 out_segments;
	__u64 out_longest;
	__u64 out_total;
	__u64 out_first_dma;
};

/* Where a DMA to an address would go: 0 if nowhere. */
struct edu_translate {
	__u64 dma;
	__u64 out_physical;
	__u64 out_has_iommu;
};

#define EDU_SET_IMPORTER _IO('T', 0xe0)
#define EDU_SET_DMA_BITS _IO('T', 0xe1)
#define EDU_COPY _IOW('T', 0xe2, struct edu_copy)
#define EDU_DESCRIBE _IOWR('T', 0xe3, struct edu_describe)
#define EDU_TRANSLATE _IOWR('T', 0xe4, struct edu_translate)
/* Whether later ordinary MRs may be served by peer-memory clients, where ib_core has any. */
#define EDU_ASK_PEERS _IO('T', 0xe5)

#endif
