/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef ANNEX_LOOPBACK_H
#define ANNEX_LOOPBACK_H

#include "iomem/pd.h"

int annex_loopback_connect(struct annex_pd *pd);
void annex_loopback_disconnect(struct annex_pd *pd);

#endif
