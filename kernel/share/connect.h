/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef ANNEX_SHARE_CONNECT_H
#define ANNEX_SHARE_CONNECT_H

#include "core/ioctl.h"

int annex_share_connect(struct annex_call *call);
int annex_share_accept(struct annex_call *call);
int annex_share_disconnect(struct annex_call *call);
int annex_share_query_peer(struct annex_call *call);

#endif
