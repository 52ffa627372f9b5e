// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <string.h>

#include "internal.h"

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
	[ENOPKG] =
		"The ib_annex module is not loaded (no /dev/infiniband/annex): run modprobe ib_annex",
	[ENXIO] = "The kernel cannot map this kind of memory",
	[EOPNOTSUPP] = "The device does not support this for I/O memory: see ibx info",
	[EOVERFLOW] = "The range wraps around the end of the address space",
	[EPERM] =
		"This region cannot be fenced, so it needs CAP_SYS_RAWIO or ib_annex's trusted_gid",
};

static const char *const trap_meanings[] = {
	[EBUSY] = "Another program has claimed the port's SA Reports",
	[EDQUOT] = "The user has reached ib_annex's max_subscriptions",
	[EEXIST] = "This subscription exists already",
	[ENODEV] = "There is no such port, or its device is gone",
	[ENOENT] = "There is no such subscription",
	[EOPNOTSUPP] = "The port has no such trap, or ib_annex is loaded with traps=0",
	[EPERM] = "Traps other than 64 to 67 need CAP_NET_ADMIN",
};

static const char *const cm_meanings[] = {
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

static const char *const group_meanings[] = {
	[EBADFD] = "Only a regular file can name a group",
	[EBUSY] = "The object is in use, or another member is connecting it",
	[EDQUOT] =
		"A per-user limit of ib_annex, the group's limit on members, or the rdma cgroup's limit, is reached",
	[EEXIST] = "The file names a group already",
	[EFBIG] = "The range is too long for the device's driver",
	[EISCONN] = "The QP has had its connection",
	[ENODEV] = "The RDMA device is gone",
	[ENOENT] = "No such file, group or object",
	[ENOMEM] = "The queue is full, the locked-memory limit is reached, or memory has run out",
	[ENOSPC] = "The CQ has no place left for this work request",
	[ENOTCONN] = "The QP is not connected",
	[EOPNOTSUPP] = "The device does not support this for shared objects: see ibx info",
	[ERANGE] = "The bytes are not all in the MR",
	[ESTALE] = "The MR was revoked",
	[EXDEV] = "The address, the route or the group belongs to another RDMA device",
};

static const char *const peer_meanings[] = {
	[EADDRNOTAVAIL] = "The RDMA device has no such address, or none of this kind",
	[ENETUNREACH] = "No route leads there from this RDMA device",
	[ENODEV] = "No RDMA device has this GUID, or the device is gone",
	[ENOMEM] = "Too many sends are queued or in flight, or memory has run out",
	[ENOSPC] = "The endpoint's max_receives is used up",
	[ENOTUNIQ] = "Several RDMA devices have this GUID",
	[ENXIO] = "The name or the service is not known",
	[EOPNOTSUPP] = "The device lacks XRC or SRQs, or this kind of work request",
	[EPROTO] = "The peer does not follow the protocol of channels",
	[EPROTONOSUPPORT] = "One endpoint uses XRC, and the other RC",
	[ERANGE] = "There is no SRQ of this index",
	[EUSERS] = "An endpoint has reached its max_peers",
	[EXDEV] = "The address is not on the PD's device",
};

static const char *meaning_in(const char *const *table, size_t size, int error)
{
	if ((size_t)error < size && table[error])
		return table[error];
	return error == ENOPKG ? meanings[error] : strerror(error);
}

const char *ibx_trap_strerror(int error)
{
	return meaning_in(trap_meanings, ARRAY_SIZE(trap_meanings), error);
}

const char *ibx_cm_strerror(int error)
{
	return meaning_in(cm_meanings, ARRAY_SIZE(cm_meanings), error);
}

const char *ibx_group_strerror(int error)
{
	return meaning_in(group_meanings, ARRAY_SIZE(group_meanings), error);
}

const char *ibx_peer_strerror(int error)
{
	return meaning_in(peer_meanings, ARRAY_SIZE(peer_meanings), error);
}

const char *ibx_strerror(int error)
{
	return meaning_in(meanings, ARRAY_SIZE(meanings), error);
}
