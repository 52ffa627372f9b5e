// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What each errno means in the calls for the CM. */
#include "lib/core/core.h"

static const char *const meanings[] = {
	[EADDRNOTAVAIL] =
		"The source GID or the P_Key is not the device's, in this network namespace",
	[EAGAIN] =
		"Too many messages await an answer (max_cm_unanswered), or the RTU has yet to come",
	[EBUSY] = "Someone already listens on this service ID",
	[EDQUOT] = "The user has reached ib_annex's max_cm_ids",
	[EHOSTUNREACH] = "The SA has no path to this GID, or no neighbour answers for it",
	[EINVAL] = "A field is out of range, or the ID's state does not allow this",
	[EMSGSIZE] = "Too much private data for this message",
	[ENETDOWN] = "The port is not active",
	[ENODEV] = "The RDMA device is gone",
	[ENOENT] = "No such CM ID",
	[EOPNOTSUPP] =
		"The device has no IB CM, ib_annex is loaded with ucm=0, or the kernel cannot send this",
	[EPERM] = "The kernel's service IDs and other processes' QPs need CAP_NET_RAW",
	[ETIMEDOUT] = "The SA does not answer",
};

const char *ibx_cm_strerror(int error)
{
	return meaning_in(meanings, ARRAY_SIZE(meanings), error);
}
