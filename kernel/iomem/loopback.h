/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef ANNEX_LOOPBACK_H
#define ANNEX_LOOPBACK_H

#include <rdma/ib_verbs.h>

int annex_loopback_connect(struct ib_qp *qp, void **connection);
void annex_loopback_disconnect(void *connection);

#endif
