/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef ANNEX_ROUTE_H
#define ANNEX_ROUTE_H

#include "iomem/pci.h"

enum annex_route {
	ANNEX_NO_ROUTE,
	/* Up to the host bridge, and so through the DMA API and any IOMMU. */
	ANNEX_ROUTE_BY_HOST,
	/* A PCIe switch turns the DMA round, so it needs bus addresses. */
	ANNEX_ROUTE_BY_SWITCH,
};

enum annex_route annex_route_to(const struct annex_bar *bar, struct device *dev);
dma_addr_t annex_bus_address(const struct annex_bar *bar, phys_addr_t phys);

#endif
