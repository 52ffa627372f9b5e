/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef ANNEX_UCM_MESSAGE_H
#define ANNEX_UCM_MESSAGE_H

#include "core/ioctl.h"

int annex_ucm_send(struct annex_call *call);
int annex_ucm_listen(struct annex_call *call);
int annex_ucm_notify_established(struct annex_call *call);
int annex_ucm_qp_attr(struct annex_call *call);

#endif
