/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef ANNEX_DMABUF_H
#define ANNEX_DMABUF_H

#include <linux/dma-direction.h>
#include <linux/scatterlist.h>
#include <linux/sizes.h>

#include "core/ioctl.h"
#include "iomem/range.h"

#define ANNEX_DMABUF_MAX_LENGTH (1024ULL * SZ_1G)
#define ANNEX_DMABUF_MAX_RUNS (1U << 22)

int annex_export_dmabuf(struct annex_call *call);

struct sg_table *annex_dma_map(struct device *dev, const struct annex_range *range,
			       enum dma_data_direction direction);
void annex_dma_unmap(struct sg_table *table);

#endif
