// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* While IBX_TEST_NO_SRQ is set, devices have no SRQs, as Intel's E810 and erdma have none. */
#include <errno.h>
#include <stdlib.h>

#include "quirks.h"

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *attr)
{
	int error = REAL(ibv_query_device)(context, attr);

	if (getenv("IBX_TEST_NO_SRQ")) {
		attr->max_srq = 0;
		attr->max_srq_wr = 0;
		attr->max_srq_sge = 0;
	}
	return error;
}

struct ibv_srq *ibv_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *attr)
{
	if (!getenv("IBX_TEST_NO_SRQ"))
		return REAL(ibv_create_srq)(pd, attr);
	errno = EOPNOTSUPP;
	return NULL;
}
