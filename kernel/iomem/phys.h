/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef ANNEX_PHYS_H
#define ANNEX_PHYS_H

#include "iomem/range.h"

int annex_phys_classify(struct annex_range *range);
bool annex_phys_touches_ram(phys_addr_t start, phys_addr_t end);
bool annex_phys_all_reserved(phys_addr_t start, phys_addr_t end);

#endif
