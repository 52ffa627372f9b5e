// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <string.h>

#include "internal.h"

int query_device(struct ibv_context *context, struct ib_annex_query_device *query)
{
	*query = (struct ib_annex_query_device){
		.size = sizeof(*query),
		.device_index = ibv_get_device_index(context->device),
	};
	return node_ioctl(IB_ANNEX_QUERY_DEVICE, query);
}

int ibx_query(struct ibv_context *context, struct ibx_device_attr *attr, size_t size)
{
	struct ib_annex_query_device query;
	struct ibx_device_attr known;

	if (!context || !attr)
		return fail(EINVAL);
	if (query_device(context, &query))
		return -1;

	known = (struct ibx_device_attr){
		.caps = query.out_caps,
		.backend = query.out_backend,
		.absence = query.out_absence,
		.trusted = query.out_trusted,
		.max_runs = query.out_max_runs,
		.max_length = query.out_max_length,
		.max_user_regions = query.out_max_user_regions,
		.max_user_bytes = query.out_max_user_bytes,
	};
	memset(attr, 0, size);
	memcpy(attr, &known, size < sizeof(known) ? size : sizeof(known));
	return 0;
}
