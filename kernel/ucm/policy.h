/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef ANNEX_UCM_POLICY_H
#define ANNEX_UCM_POLICY_H

#include "ucm/file.h"

bool annex_ucm_caller_privileged(void);
bool annex_ucm_privileged(const struct ucm_file *file);
int annex_ucm_check_service(struct ucm_file *file, u64 service_id, const union ib_gid *peer);
int annex_ucm_check_qp(struct ucm_file *file, u32 qp_num, struct file *owner);

#endif
