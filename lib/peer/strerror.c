// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What each errno means in the calls for lookup and channels. */
#include "lib/core/core.h"

static const char *const meanings[] = {
	[EADDRNOTAVAIL] = "The RDMA device has no such address, or none of this kind",
	[ENETUNREACH] = "No route leads there from this RDMA device",
	[ENODEV] = "No RDMA device has this GUID, or the device is gone",
	[ENOMEM] = "Too many sends are queued or in flight, or memory has run out",
	[ENOSPC] = "The endpoint's max_receives is used up",
	[ENOTUNIQ] = "Several RDMA devices have this GUID",
	[ENXIO] = "The name or the service is not known",
	[EOPNOTSUPP] = "The device lacks XRC, or this kind of work request",
	[EPROTO] = "The peer does not follow the protocol of channels",
	[EPROTONOSUPPORT] =
		"One endpoint insists on XRC and the other uses RC, or the other's libibannex is too old",
	[ERANGE] = "There is no SRQ of this index",
	[EUSERS] = "An endpoint has reached its max_peers",
	[EXDEV] = "The address is not on the PD's device",
};

const char *ibx_peer_strerror(int error)
{
	return meaning_in(meanings, ARRAY_SIZE(meanings), error);
}
