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

#endif
