/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef ANNEX_UCM_PATH_H
#define ANNEX_UCM_PATH_H

#include <rdma/ib_sa.h>

#include "core/ioctl.h"
#include "ucm/file.h"

/* A checked path, and the GID that it leaves from. */
struct ucm_path {
	struct sa_path_rec record;
	const struct ib_gid_attr *source;
};

void annex_ucm_path_describe(struct ib_ucm_path *path, struct sa_path_rec *record);
int annex_ucm_path_get(struct ucm_file *file, const struct ib_ucm_path *given,
		       struct ucm_path *path);
int annex_ucm_find_path(struct annex_call *call);

#endif
