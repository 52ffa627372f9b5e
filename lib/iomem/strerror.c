// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What each errno means in the calls for I/O memory. */
#include "lib/core/core.h"

static const char *const meanings[] = {
	[EACCES] = "The mapping does not grant this access: it is read-only or private",
	[EAGAIN] = "The mapping kept changing during registration",
	[EBADFD] = "The descriptor is not a uverbs file",
	[EBUSY] = "The memory is mapped elsewhere with another memory type, or by another driver",
	[EDQUOT] = "A per-user limit of ib_annex, or the rdma cgroup's limit, is reached",
	[EFAULT] = "Part of the range is not mapped",
	[EFBIG] = "The range is too long or too scattered for the device's driver",
	[EHOSTUNREACH] = "The device has no DMA route to this memory",
	[EINVAL] =
		"Invalid argument: an empty range, an IOVA at another page offset, or remote write without local write",
	[EMEDIUMTYPE] = "Part of the range is ordinary memory, not I/O memory",
	[ENETDOWN] = "The rxe port has no GID, or siw cannot connect over the loopback interface",
	[ENODEV] = "The RDMA device is gone",
	[ENOENT] = "The PD or the region is not the caller's",
	[ENXIO] = "The kernel cannot map this kind of memory",
	[EOPNOTSUPP] = "The device does not support this for I/O memory: see ibx info",
	[EOVERFLOW] = "The range wraps around the end of the address space",
	[EPERM] =
		"This region cannot be fenced, so it needs CAP_SYS_RAWIO or ib_annex's trusted_gid",
};

const char *ibx_strerror(int error)
{
	return meaning_in(meanings, ARRAY_SIZE(meanings), error);
}
