// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Stands in for the feature on a kernel without rdma_cm. */
#include <rdma/ib_ushare.h>

#include "share/share.h"

int annex_share_query_device(struct annex_call *call)
{
	struct ib_ushare_query_sharing *query = annex_args(call);
	struct annex_device *device = annex_device_enter(query->device_index);

	if (IS_ERR(device))
		return PTR_ERR(device);
	annex_device_leave(device);

	*query = (struct ib_ushare_query_sharing){
		.size = query->size,
		.device_index = query->device_index,
		.out_absence = IB_USHARE_ABSENT_KERNEL,
	};
	return annex_reply(call);
}

int annex_share_open_group(struct annex_call *call)
{
	return -EOPNOTSUPP;
}

int annex_share_next(struct annex_call *call)
{
	return -ENOENT;
}

bool annex_share_owns_qp(struct file *filp, struct ib_qp *qp)
{
	return false;
}

void annex_share_remove_device(struct annex_device *device)
{
}
