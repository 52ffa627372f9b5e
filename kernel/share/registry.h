/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef ANNEX_SHARE_REGISTRY_H
#define ANNEX_SHARE_REGISTRY_H

#include "share/group.h"

int annex_share_add_member(struct share_group *group);
void annex_share_drop_member(struct share_group *group);
struct share_group *annex_share_find_group(struct ib_ushare_open_group *args);

#endif
