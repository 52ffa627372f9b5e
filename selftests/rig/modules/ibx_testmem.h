/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * /dev/ibx_testmem: each open file is a driver's buffer, mapped VM_PFNMAP.
 * pread() shows it as the kernel sees it.
 */
#ifndef IBX_TESTMEM_H
#define IBX_TESTMEM_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define TESTMEM_NODE "/dev/ibx_testmem"
#define TESTMEM_STAMP 0xa5

enum testmem_kind {
	TESTMEM_SCATTERED,
	TESTMEM_HIGH_ORDER,
	TESTMEM_COMPOUND,
	TESTMEM_VMALLOC,
	TESTMEM_KMALLOC,
	TESTMEM_DMA_COHERENT,
	/* Marked PageReserved, as old drivers do. */
	TESTMEM_RESERVED_PAGES,
	/* Uncached I/O memory at a given address, as vfio maps a BAR. */
	TESTMEM_PHYSICAL,
};

struct testmem_alloc {
	__u64 size;
	__u64 physical;
	__u32 kind;
	/* Fill the mapping on fault, rather than in mmap(). */
	__u32 lazy;
};

#define TESTMEM_ALLOC _IOW('T', 0xf0, struct testmem_alloc)
/* Zaps all mappings, then fills the pages with the stamp, as their next owner might. */
#define TESTMEM_ZAP_AND_STAMP _IO('T', 0xf1)
/* Zaps all mappings, then frees the pages. */
#define TESTMEM_ZAP_AND_FREE _IO('T', 0xf2)
/* Zaps all mappings, and lets them fault in again. */
#define TESTMEM_ZAP _IO('T', 0xf3)

#endif
