/* SPDX-License-Identifier: (GPL-2.0 WITH Linux-syscall-note) OR Linux-OpenIB */
#ifndef _UAPI_RDMA_IB_UTRAP_H
#define _UAPI_RDMA_IB_UTRAP_H

#include <rdma/ib_annex.h>

/**
 * DOC: /dev/infiniband/utrapN
 *
 * One node a port. Open it, subscribe, and read() whole &struct
 * ib_utrap_record, as many as fit. Closing ends the file's subscriptions, and
 * never waits for the SM. Commands follow the rules of the annex node.
 *
 * Once the device is gone, commands give ENODEV. So does read(), after the
 * records that were left, and poll() gives POLLHUP.
 */
#define IB_UTRAP_NODE_PREFIX "/dev/infiniband/utrap"

#define IB_UTRAP_QUERY_PORT _IO(IB_ANNEX_IOCTL_TYPE, 0xa0)
#define IB_UTRAP_SUBSCRIBE _IO(IB_ANNEX_IOCTL_TYPE, 0xa1)
#define IB_UTRAP_UNSUBSCRIBE _IO(IB_ANNEX_IOCTL_TYPE, 0xa2)
#define IB_UTRAP_QUERY_SUBSCRIPTION _IO(IB_ANNEX_IOCTL_TYPE, 0xa3)

#define IB_UTRAP_GID_IN_SERVICE 64
#define IB_UTRAP_GID_OUT_OF_SERVICE 65
#define IB_UTRAP_GROUP_CREATED 66
#define IB_UTRAP_GROUP_DELETED 67
#define IB_UTRAP_ANY 0xffff

/**
 * enum ib_utrap_source - where a port's events come from
 * @IB_UTRAP_SOURCE_NONE: It has none.
 * @IB_UTRAP_SOURCE_SA: From the subnet administrator.
 * @IB_UTRAP_SOURCE_LOCAL: Traps 64 and 65, from its own link state and GIDs.
 */
enum ib_utrap_source {
	IB_UTRAP_SOURCE_NONE = 0,
	IB_UTRAP_SOURCE_SA = 1,
	IB_UTRAP_SOURCE_LOCAL = 2,
};

/**
 * struct ib_utrap_query_port - ioctl(IB_UTRAP_QUERY_PORT)
 * @size: sizeof(struct ib_utrap_query_port)
 * @flags: Must be 0.
 * @out_device_index: The device's RDMA netlink index.
 * @out_port: The port's number.
 * @out_source: &enum ib_utrap_source
 * @out_max_user_subscriptions: Most subscriptions of one user.
 */
struct ib_utrap_query_port {
	__u32 size;
	__u32 flags;
	__u32 out_device_index;
	__u32 out_port;
	__u32 out_source;
	__u32 out_max_user_subscriptions;
};

/**
 * enum ib_utrap_flags - for &struct ib_utrap_subscription
 * @IB_UTRAP_MATCH_GID: Only events about this GID or MGID. For traps 64 to 67.
 * @IB_UTRAP_NO_WAIT: For IB_UTRAP_SUBSCRIBE: do not wait for the SA's answer.
 */
enum ib_utrap_flags {
	IB_UTRAP_MATCH_GID = 1 << 0,
	IB_UTRAP_NO_WAIT = 1 << 1,
};

/**
 * enum ib_utrap_state - of a subscription
 * @IB_UTRAP_PENDING: The SA has not confirmed it. The kernel keeps asking.
 * @IB_UTRAP_ACTIVE: Events are delivered.
 * @IB_UTRAP_REFUSED: The SA said no. The kernel asks again from time to time.
 */
enum ib_utrap_state {
	IB_UTRAP_PENDING = 0,
	IB_UTRAP_ACTIVE = 1,
	IB_UTRAP_REFUSED = 2,
};

/**
 * struct ib_utrap_subscription - ioctl(IB_UTRAP_SUBSCRIBE, _UNSUBSCRIBE, _QUERY_SUBSCRIPTION)
 * @size: sizeof(struct ib_utrap_subscription)
 * @flags: &enum ib_utrap_flags
 * @trap: A generic trap number, or IB_UTRAP_ANY.
 * @out_state: &enum ib_utrap_state. Not set by IB_UTRAP_UNSUBSCRIBE.
 * @gid: With IB_UTRAP_MATCH_GID; else zero.
 *
 * Subscribing waits up to three seconds for the SA's first answer, and succeeds
 * without one. A file gets an event once, however many of its subscriptions
 * match. These fail with:
 *
 * - EOPNOTSUPP: the port has no source for this trap.
 * - EPERM: the trap is not 64 to 67, and the caller or the opener lacks CAP_NET_ADMIN.
 * - EEXIST, ENOENT: the file has, or does not have, this very subscription.
 * - EBUSY: another MAD agent takes the port's SA Reports.
 * - EDQUOT: the user's limit is reached.
 */
struct ib_utrap_subscription {
	__u32 size;
	__u32 flags;
	__u32 trap;
	__u32 out_state;
	__u8 gid[16];
};

/**
 * enum ib_utrap_kind - of a &struct ib_utrap_record
 * @IB_UTRAP_REPORT: A Report from the SA, with its SA header zeroed, and for
 *                   traps 64 to 67 the Notice's reserved bytes too.
 * @IB_UTRAP_LOCAL: A Report that the kernel made up for a port with no SA.
 * @IB_UTRAP_MISSED: The subscriptions were out of force for a time, and events
 *                   may have been missed. Read the state anew.
 * @IB_UTRAP_LOST: The file's queue was full, and events were dropped here.
 */
enum ib_utrap_kind {
	IB_UTRAP_REPORT = 0,
	IB_UTRAP_LOCAL = 1,
	IB_UTRAP_MISSED = 2,
	IB_UTRAP_LOST = 3,
};

/* Where things are in a Report. */
#define IB_UTRAP_NOTICE_OFFSET 56
#define IB_UTRAP_NOTICE_SIZE 80

/**
 * struct ib_utrap_record - one record from read(), laid out as umad's
 * @kind: &enum ib_utrap_kind, where umad has the agent's ID.
 * @status: 0 for a Report; ENETRESET for MISSED; ENOBUFS for LOST.
 * @lost: For LOST, how many. umad has a send's timeout and retries here.
 * @length: sizeof(struct ib_utrap_record)
 * @qpn: The sender's QP.
 * @qkey: 0
 * @lid: The sender's LID.
 * @sl: Its service level.
 * @path_bits: Of the LID that it sent to.
 * @grh_present: Whether the next five are set.
 * @gid_index: 0
 * @hop_limit: From the GRH.
 * @traffic_class: From the GRH.
 * @gid: The sender's GID.
 * @flow_label: From the GRH.
 * @pkey_index: Of the P_Key that it used.
 * @reserved: 0
 * @mad: The Report.
 */
struct ib_utrap_record {
	__u32 kind;
	__u32 status;
	__aligned_u64 lost;
	__u32 length;
	__be32 qpn;
	__be32 qkey;
	__be16 lid;
	__u8 sl;
	__u8 path_bits;
	__u8 grh_present;
	__u8 gid_index;
	__u8 hop_limit;
	__u8 traffic_class;
	__u8 gid[16];
	__be32 flow_label;
	__u16 pkey_index;
	__u8 reserved[6];
	__u8 mad[256];
};

/**
 * struct ib_utrap_notice - a generic Notice, at IB_UTRAP_NOTICE_OFFSET
 * @generic_and_type: IsGeneric in the top bit, and the type.
 * @producer: The producer's type.
 * @trap: The trap number.
 * @issuer_lid: Who raised it.
 * @toggle_and_count: Unused in Reports.
 * @details: Depend on the trap. For 64 to 67, the GID starts at byte 6.
 * @issuer_gid: Who raised it.
 */
struct ib_utrap_notice {
	__u8 generic_and_type;
	__u8 producer[3];
	__be16 trap;
	__be16 issuer_lid;
	__be16 toggle_and_count;
	__u8 details[54];
	__u8 issuer_gid[16];
};

#define IB_UTRAP_NOTICE_GENERIC 0x80
#define IB_UTRAP_DETAILS_GID_OFFSET 6

#endif
