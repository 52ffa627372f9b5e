/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef ANNEX_IOVA_H
#define ANNEX_IOVA_H

#include <linux/mm.h>

#include "core/reason.h"

/*
 * Checks @iova as the base of an MR of @length bytes at @addr. The drivers index their
 * tables by the IOVA, and rely on uverbs to check it. Our MRs do not come through uverbs,
 * so the checks are ours to make. Returns 0, -EINVAL, -EOVERFLOW, or -EOPNOTSUPP for any
 * IOVA but @addr unless @driver_takes_any.
 */
static inline int annex_check_iova(u64 iova, u64 addr, u64 length, bool driver_takes_any)
{
	if (offset_in_page(iova) != offset_in_page(addr))
		return annex_refuse(
			-EINVAL,
			"The IOVA %#llx and the address %#llx must have the same offset in a page",
			iova, addr);
	if (iova > U64_MAX - length)
		return -EOVERFLOW;
	if (iova != addr && !driver_takes_any)
		return annex_refuse(-EOPNOTSUPP, "This driver takes no IOVA but the address, %#llx",
				    addr);
	return 0;
}

#endif
