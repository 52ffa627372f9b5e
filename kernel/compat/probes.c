// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Each block compiles only on kernels that have the feature: see probe.sh. */
#include <linux/memremap.h>
#include <linux/mm.h>

#ifdef PROBE_FOLLOW_PFNMAP
int (*probe)(struct follow_pfnmap_args *) = follow_pfnmap_start;
#endif

#ifdef PROBE_GET_DEV_PAGEMAP_BY_PFN
struct dev_pagemap *(*probe)(unsigned long) = get_dev_pagemap;
#endif

#ifdef PROBE_CPUID_API_H
#include <asm/cpuid/api.h>
#endif
