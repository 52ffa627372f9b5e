// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "preload.h"

REPLACES("ibv_close_device@@IBVERBS_1.1")
int preload_close_device(struct ibv_context *context)
{
	/* ibx_close_device() ends in ibv_close_device(), and so here again. */
	static __thread bool closing;
	int ret;

	if (closing)
		return STOCK(preload_close_device, "ibv_close_device", "IBVERBS_1.1")(context);

	closing = true;
	ret = ibx_close_device(context);
	closing = false;
	return ret;
}
