/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef ANNEX_UCM_RECORD_H
#define ANNEX_UCM_RECORD_H

#include <rdma/ib_ucm.h>

#include "compat/cm.h"

bool annex_ucm_is_known_event(const struct ib_cm_event *event);
void annex_ucm_describe_event(struct ib_ucm_event *record, const struct ib_cm_event *event);

#endif
