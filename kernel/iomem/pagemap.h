/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef ANNEX_PAGEMAP_H
#define ANNEX_PAGEMAP_H

#include "core/file.h"
#include "iomem/range.h"

struct annex_pagemap;
struct annex_kernel_pd;
struct ib_pd;

/* The pagemaps that one region uses. */
struct annex_pagemap_set {
	struct annex_pagemap **maps;
	u32 count;
};

int annex_pagemaps_get(struct annex_pagemap_set *set, const struct annex_range *range,
		       struct annex_file *file);
int annex_pagemaps_outlast(struct annex_pagemap_set *set, struct ib_pd *ibpd,
			   struct annex_kernel_pd *kernel);
void annex_pagemaps_keep(struct annex_pagemap_set *set, struct annex_file *file,
			 unsigned long addr);
void annex_pagemaps_put(struct annex_pagemap_set *set);

void annex_pagemaps_drop_kept(void);
void annex_pagemaps_close_file(struct annex_file *file);
void annex_pagemaps_exit(void);

#endif
