/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef ANNEX_UCM_LIFETIME_H
#define ANNEX_UCM_LIFETIME_H

#include "ucm/id.h"

int annex_ucm_id_renew(struct ucm_id *id);
void annex_ucm_retire_all(struct ucm_file *file);
void annex_ucm_destroy_all(struct ucm_file *file);
int annex_ucm_destroy_id(struct annex_call *call);
int annex_ucm_create_id(struct annex_call *call);

#endif
