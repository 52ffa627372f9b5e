/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* For devices that have no RC QPs, such as efa. */
#ifndef TOOLS_DATAGRAM_H
#define TOOLS_DATAGRAM_H

#include "tools/common/pair.h"

/* Room for the header that comes before a datagram's payload. */
#define DATAGRAM_HEADER 40

/* A new UD QP sends to itself. Returns an enum ibv_wc_status, or -1 with errno set. */
int datagram_to_self(struct ibv_pd *pd, struct extent from, struct extent to);

#endif
