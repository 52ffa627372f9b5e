/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What share/ needs to connect a shared QP through the CM. */
#ifndef IBX_CM_QP_H
#define IBX_CM_QP_H

#include <infiniband/annex_cm.h>

int cm_qp_attr_on_terms(struct ibx_cm_id id, const struct ibx_cm_terms *terms,
			struct ibv_qp_attr *attr, int *mask);

#endif
