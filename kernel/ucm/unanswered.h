/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef ANNEX_UCM_UNANSWERED_H
#define ANNEX_UCM_UNANSWERED_H

#include "ucm/id.h"

void annex_ucm_settle_unanswered(struct ucm_id *id);
void annex_ucm_note_unanswered(struct ucm_id *id, enum annex_resource resource);

#endif
