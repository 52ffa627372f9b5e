/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef ANNEX_PEER_H
#define ANNEX_PEER_H

#include "core/ioctl.h"

bool annex_peer_is_client(void);
int annex_offer_region(struct annex_call *call);
int annex_peer_init(void);
void annex_peer_exit(void);

#endif
