/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef ANNEX_UCM_EVENT_H
#define ANNEX_UCM_EVENT_H

#include "ucm/id.h"

extern const struct annex_chain_ops annex_ucm_chain_ops;

bool annex_ucm_awaits_rtu(struct ucm_id *id);
int annex_ucm_report_established(struct ucm_id *id);
int annex_ucm_handle_event(struct ib_cm_id *cm, const struct ib_cm_event *cm_event);
void annex_ucm_await_handlers(void);
void annex_ucm_withdraw_events(struct ucm_id *id);

#endif
