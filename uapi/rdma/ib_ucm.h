/* SPDX-License-Identifier: (GPL-2.0 WITH Linux-syscall-note) OR Linux-OpenIB */
#ifndef _UAPI_RDMA_IB_UCM_H
#define _UAPI_RDMA_IB_UCM_H

#include <rdma/ib_annex.h>
#include <rdma/ib_user_verbs.h>

/**
 * DOC: /dev/infiniband/ucmN
 *
 * One node for each device that has the IB CM. Commands follow the rules of the
 * annex node, and may also fail with:
 *
 * - ENOENT: the file has no such ID.
 * - EINVAL: the ID's state does not allow the command.
 * - EMSGSIZE: too much private data or information for this message.
 * - EPERM: the service ID is the kernel's, or the QP is not the caller's, and
 *   the caller or the opener lacks CAP_NET_RAW.
 * - EAGAIN: a user without that has max_cm_unanswered REQs, DREQs and SIDR REQs
 *   unanswered, or as many REPs.
 *
 * read() returns whole &struct ib_ucm_event records, as many as fit. Like a
 * socket, a file stays in the network namespace where it was opened. Closing it
 * destroys its IDs.
 *
 * Once the device is gone, commands but IB_UCM_DESTROY_ID give ENODEV. So does
 * read(), after the events that were left, and poll() gives POLLHUP.
 */
#define IB_UCM_NODE_PREFIX "/dev/infiniband/ucm"

/* /sys/class/infiniband_cm/abi_version. The write() interface of old had 4 and 5. */
#define IB_UCM_ABI_VERSION 6

#define IB_UCM_QUERY_DEVICE _IO(IB_ANNEX_IOCTL_TYPE, 0xb0)
#define IB_UCM_FIND_PATH _IO(IB_ANNEX_IOCTL_TYPE, 0xb1)
#define IB_UCM_CREATE_ID _IO(IB_ANNEX_IOCTL_TYPE, 0xb2)
#define IB_UCM_DESTROY_ID _IO(IB_ANNEX_IOCTL_TYPE, 0xb3)
#define IB_UCM_SET_USER_DATA _IO(IB_ANNEX_IOCTL_TYPE, 0xb4)
#define IB_UCM_QUERY_ID _IO(IB_ANNEX_IOCTL_TYPE, 0xb5)
#define IB_UCM_LISTEN _IO(IB_ANNEX_IOCTL_TYPE, 0xb6)
#define IB_UCM_SEND_REQ _IO(IB_ANNEX_IOCTL_TYPE, 0xb7)
#define IB_UCM_SEND_REP _IO(IB_ANNEX_IOCTL_TYPE, 0xb8)
#define IB_UCM_SEND_RTU _IO(IB_ANNEX_IOCTL_TYPE, 0xb9)
#define IB_UCM_SEND_REJ _IO(IB_ANNEX_IOCTL_TYPE, 0xba)
#define IB_UCM_SEND_MRA _IO(IB_ANNEX_IOCTL_TYPE, 0xbb)
#define IB_UCM_SEND_DREQ _IO(IB_ANNEX_IOCTL_TYPE, 0xbc)
#define IB_UCM_SEND_DREP _IO(IB_ANNEX_IOCTL_TYPE, 0xbd)
#define IB_UCM_SEND_SIDR_REQ _IO(IB_ANNEX_IOCTL_TYPE, 0xbe)
#define IB_UCM_SEND_SIDR_REP _IO(IB_ANNEX_IOCTL_TYPE, 0xbf)
#define IB_UCM_NOTIFY_ESTABLISHED _IO(IB_ANNEX_IOCTL_TYPE, 0xc0)
#define IB_UCM_QP_ATTR _IO(IB_ANNEX_IOCTL_TYPE, 0xc1)
#define IB_UCM_TAKE_EVENTS _IO(IB_ANNEX_IOCTL_TYPE, 0xc2)
#define IB_UCM_SUBMIT _IO(IB_ANNEX_IOCTL_TYPE, 0xc3)

#define IB_UCM_ASSIGN_SERVICE_ID 0x0200000000000000ULL
#define IB_UCM_DEFAULT_BACKLOG 1024
#define IB_UCM_MAX_BACKLOG 16384
#define IB_UCM_MAX_BATCH 1024
#define IB_UCM_MAX_DATA 224
#define IB_UCM_MAX_INFO 72
/* The CM remembers a closed connection for twice this time: 34 seconds. */
#define IB_UCM_MAX_PACKET_LIFE_TIME 22
#define IB_UCM_MAX_SIDR_TIMEOUT_MS 3600000

/**
 * enum ib_ucm_cap - what this kernel's CM can do
 * @IB_UCM_CAP_FULL_MRA: Send an MRA at once, with a timeout and private data.
 *                       Else it answers a repeated message, and asks for 68 s.
 */
enum ib_ucm_cap {
	IB_UCM_CAP_FULL_MRA = 1 << 0,
};

/**
 * struct ib_ucm_query_device - ioctl(IB_UCM_QUERY_DEVICE)
 * @size: sizeof(struct ib_ucm_query_device)
 * @flags: Must be 0.
 * @out_device_index: The device's RDMA netlink index.
 * @out_caps: &enum ib_ucm_cap
 * @out_max_user_ids: Most IDs of one user.
 * @out_privileged: 1 if the caller has CAP_NET_RAW on this file.
 */
struct ib_ucm_query_device {
	__u32 size;
	__u32 flags;
	__u32 out_device_index;
	__u32 out_caps;
	__u32 out_max_user_ids;
	__u32 out_privileged;
};

/**
 * struct ib_ucm_path - the way to a peer, in host byte order
 * @dgid: The peer's GID.
 * @sgid: One of the device's. It picks the port; on RoCE, version 2 if it can.
 * @flow_label: 20 bits.
 * @dlid: A unicast LID. Ignored on RoCE.
 * @slid: Ignored on RoCE.
 * @pkey: On RoCE, 0 stands for the default.
 * @hop_limit: On RoCE, the route's replaces it.
 * @traffic_class: For the GRH.
 * @sl: 4 bits.
 * @mtu: &enum ibv_mtu
 * @rate: &enum ibv_rate
 * @packet_life_time: 4.096 us times 2 to this power.
 *
 * A command that takes a path may fail with:
 *
 * - EADDRNOTAVAIL: @sgid, @slid or @pkey is not the device's, in this namespace.
 * - ENETUNREACH, EHOSTUNREACH: no route, or no answer to a neighbour query.
 */
struct ib_ucm_path {
	__u8 dgid[16];
	__u8 sgid[16];
	__u32 flow_label;
	__u16 dlid;
	__u16 slid;
	__u16 pkey;
	__u8 hop_limit;
	__u8 traffic_class;
	__u8 sl;
	__u8 mtu;
	__u8 rate;
	__u8 packet_life_time;
};

/**
 * struct ib_ucm_find_path - ioctl(IB_UCM_FIND_PATH)
 * @size: sizeof(struct ib_ucm_find_path)
 * @flags: Must be 0.
 * @port: A port, or 0 for the first that is active. Set on return.
 * @reserved: Must be 0.
 * @path: Give dgid, and sgid and pkey if they matter. The rest is filled in.
 *
 * Asks the SA on InfiniBand, and the routing table on RoCE. It may also fail
 * with ENETDOWN if the port is not active, or ETIMEDOUT if the SA is silent.
 */
struct ib_ucm_find_path {
	__u32 size;
	__u32 flags;
	__u32 port;
	__u32 reserved;
	struct ib_ucm_path path;
};

/**
 * struct ib_ucm_id - ioctl(IB_UCM_CREATE_ID, _DESTROY_ID, _SET_USER_DATA, _NOTIFY_ESTABLISHED)
 * @size: sizeof(struct ib_ucm_id)
 * @flags: Must be 0.
 * @id: The ID, never 0. IB_UCM_CREATE_ID sets it, or fails with EDQUOT.
 * @reserved: Must be 0.
 * @user_data: Returned in the ID's events. For IB_UCM_CREATE_ID and _SET_USER_DATA.
 *
 * Destroying an ID withdraws its unread events, and rejects or disconnects its
 * peer, unless it is a connected XRC target, which other processes may share.
 * A listener's unread requests are rejected too.
 *
 * IB_UCM_NOTIFY_ESTABLISHED stands in for an RTU that data has overtaken. It
 * fails with EISCONN a second time, or if the RTU has come. The CM still repeats
 * its REP until one does, and IB_UCM_SEND_DREQ gives EAGAIN meanwhile.
 */
struct ib_ucm_id {
	__u32 size;
	__u32 flags;
	__u32 id;
	__u32 reserved;
	__aligned_u64 user_data;
};

/**
 * struct ib_ucm_query_id - ioctl(IB_UCM_QUERY_ID)
 * @size: sizeof(struct ib_ucm_query_id)
 * @flags: Must be 0.
 * @id: The ID.
 * @out_local_comm_id: As on the wire, or 0 before the ID's first use.
 * @out_remote_comm_id: The peer's.
 * @reserved: Must be 0.
 * @out_service_id: What it listens on or connects to.
 */
struct ib_ucm_query_id {
	__u32 size;
	__u32 flags;
	__u32 id;
	__u32 out_local_comm_id;
	__u32 out_remote_comm_id;
	__u32 reserved;
	__aligned_u64 out_service_id;
};

/**
 * struct ib_ucm_listen - ioctl(IB_UCM_LISTEN)
 * @size: sizeof(struct ib_ucm_listen)
 * @flags: Must be 0.
 * @id: An idle ID.
 * @backlog: Most unread requests, or 0 for the default. Past it a REQ gets no
 *           answer, so that its sender tries again, and a SIDR REQ is rejected.
 * @service_id: Or IB_UCM_ASSIGN_SERVICE_ID, which is replaced on return.
 *
 * Fails with EBUSY if anyone listens on this device and service ID.
 */
struct ib_ucm_listen {
	__u32 size;
	__u32 flags;
	__u32 id;
	__u32 backlog;
	__aligned_u64 service_id;
};

/**
 * struct ib_ucm_terms - what a REQ or a REP says of the connection
 * @qp_num: The sender's QP.
 * @starting_psn: The PSN that the sender's QP expects first.
 * @qp_type: REQ only: RC, UC or XRC_SEND of &enum ibv_qp_type; in an event, XRC_RECV.
 * @responder_resources: In an event, as the receiver needs it.
 * @initiator_depth: Likewise.
 * @flow_control: 0 or 1.
 * @retry_count: REQ only: 0 to 7.
 * @rnr_retry_count: 0 to 7.
 * @srq: 0 or 1.
 * @local_cm_response_timeout: REQ only: 4.096 us times 2 to this power, 0 to 31.
 * @remote_cm_response_timeout: Likewise.
 * @max_cm_retries: REQ only: 0 to 15. Not in events.
 * @failover_accepted: REP only: 0 to 3.
 * @target_ack_delay: Only in the event of a REP.
 */
struct ib_ucm_terms {
	__u32 qp_num;
	__u32 starting_psn;
	__u8 qp_type;
	__u8 responder_resources;
	__u8 initiator_depth;
	__u8 flow_control;
	__u8 retry_count;
	__u8 rnr_retry_count;
	__u8 srq;
	__u8 local_cm_response_timeout;
	__u8 remote_cm_response_timeout;
	__u8 max_cm_retries;
	__u8 failover_accepted;
	__u8 target_ack_delay;
};

/* For IB_UCM_SEND_MRA: answer only if the peer repeats its message. */
#define IB_UCM_MRA_DELAY 1

/**
 * struct ib_ucm_message - ioctl(IB_UCM_SEND_*)
 * @size: sizeof(struct ib_ucm_message)
 * @flags: 0, or IB_UCM_MRA_DELAY.
 * @id: The ID. For a REQ or a SIDR REQ it is idle: new, or done with its last peer.
 * @code: REJ: the reason. MRA: the timeout, 0 to 31. SIDR REQ: the timeout in
 *        ms. SIDR REP: the status.
 * @data: Private data.
 * @info: REJ, SIDR REP: additional information.
 * @data_length: At most: REQ 92, REP 196, RTU 224, REJ 148, MRA 222, DREQ 220,
 *               DREP 224, SIDR REQ 216, SIDR REP 136.
 * @info_length: At most IB_UCM_MAX_INFO.
 * @service_id: REQ, SIDR REQ.
 * @path: REQ, SIDR REQ.
 * @terms: REQ, REP. A SIDR REQ uses max_cm_retries, and a SIDR REP qp_num.
 * @qkey: SIDR REP.
 * @owner_fd: Proves the right to a QP that no process owns: for an XRC target,
 *            its domain's file; for a shared QP, its group. Else ignored.
 * @reserved: Must be 0.
 *
 * A REJ answers a REQ or a REP. To take back one's own, destroy the ID.
 */
struct ib_ucm_message {
	__u32 size;
	__u32 flags;
	__u32 id;
	__u32 code;
	__aligned_u64 data;
	__aligned_u64 info;
	__u32 data_length;
	__u32 info_length;
	__aligned_u64 service_id;
	struct ib_ucm_path path;
	struct ib_ucm_terms terms;
	__u32 qkey;
	__s32 owner_fd;
	__u32 reserved;
};

/**
 * struct ib_ucm_qp_attr - ioctl(IB_UCM_QP_ATTR)
 * @size: sizeof(struct ib_ucm_qp_attr)
 * @flags: Must be 0.
 * @id: An ID that is connecting or connected.
 * @qp_state: INIT, RTR or RTS of &enum ibv_qp_state.
 * @out_attr: What takes a QP there. Before the REP is sent, rq_psn is not known.
 */
struct ib_ucm_qp_attr {
	__u32 size;
	__u32 flags;
	__u32 id;
	__u32 qp_state;
	struct ib_uverbs_qp_attr out_attr;
};

/**
 * struct ib_ucm_batch - ioctl(IB_UCM_TAKE_EVENTS, IB_UCM_SUBMIT)
 * @size: sizeof(struct ib_ucm_batch)
 * @flags: Must be 0.
 * @items: Room for &struct ib_ucm_event, or an array of &struct ib_ucm_command.
 * @count: How many, 1 to IB_UCM_MAX_BATCH.
 * @reserved: Must be 0.
 *
 * Both return how many items they got through, and an error only if that is
 * none. IB_UCM_TAKE_EVENTS is read() that never blocks. IB_UCM_SUBMIT runs
 * commands in order, and stops at the first that fails.
 */
struct ib_ucm_batch {
	__u32 size;
	__u32 flags;
	__aligned_u64 items;
	__u32 count;
	__u32 reserved;
};

/**
 * struct ib_ucm_command - one step of IB_UCM_SUBMIT
 * @number: Any ioctl number of this node but the two that take a batch.
 * @out_error: The errno, written only to the command that fails.
 * @args: Its struct.
 */
struct ib_ucm_command {
	__u32 number;
	__u32 out_error;
	__aligned_u64 args;
};

/**
 * enum ib_ucm_event_type - kinds of &struct ib_ucm_event
 * @IB_UCM_REQ_ERROR: The REQ got no answer.
 * @IB_UCM_REQ_RECEIVED: A listener has a request, and a new ID for it.
 * @IB_UCM_REP_ERROR: The REP got no answer.
 * @IB_UCM_REP_RECEIVED: Answer with an RTU or a REJ.
 * @IB_UCM_RTU_RECEIVED: The connection stands.
 * @IB_UCM_USER_ESTABLISHED: It stands, after IB_UCM_NOTIFY_ESTABLISHED.
 * @IB_UCM_DREQ_ERROR: The DREQ got no answer.
 * @IB_UCM_DREQ_RECEIVED: Answer with a DREP.
 * @IB_UCM_DREP_RECEIVED: The connection has ended.
 * @IB_UCM_TIMEWAIT_EXIT: Its packets have left the fabric, and the ID is idle.
 * @IB_UCM_MRA_RECEIVED: The peer needs more time.
 * @IB_UCM_REJ_RECEIVED: The peer has refused.
 * @IB_UCM_LAP_ERROR: Never comes.
 * @IB_UCM_LAP_RECEIVED: The peer offers an alternate path. It cannot be answered.
 * @IB_UCM_APR_RECEIVED: Never comes.
 * @IB_UCM_SIDR_REQ_ERROR: The SIDR REQ got no answer.
 * @IB_UCM_SIDR_REQ_RECEIVED: A listener has a lookup, and a new ID for it.
 * @IB_UCM_SIDR_REP_RECEIVED: The answer to a lookup.
 * @IB_UCM_LOST: Events were dropped: memory ran out, or an ID had 16 unread.
 */
enum ib_ucm_event_type {
	IB_UCM_REQ_ERROR = 0,
	IB_UCM_REQ_RECEIVED = 1,
	IB_UCM_REP_ERROR = 2,
	IB_UCM_REP_RECEIVED = 3,
	IB_UCM_RTU_RECEIVED = 4,
	IB_UCM_USER_ESTABLISHED = 5,
	IB_UCM_DREQ_ERROR = 6,
	IB_UCM_DREQ_RECEIVED = 7,
	IB_UCM_DREP_RECEIVED = 8,
	IB_UCM_TIMEWAIT_EXIT = 9,
	IB_UCM_MRA_RECEIVED = 10,
	IB_UCM_REJ_RECEIVED = 11,
	IB_UCM_LAP_ERROR = 12,
	IB_UCM_LAP_RECEIVED = 13,
	IB_UCM_APR_RECEIVED = 14,
	IB_UCM_SIDR_REQ_ERROR = 15,
	IB_UCM_SIDR_REQ_RECEIVED = 16,
	IB_UCM_SIDR_REP_RECEIVED = 17,
	IB_UCM_LOST = 255,
};

/**
 * struct ib_ucm_event - one record from read()
 * @type: &enum ib_ucm_event_type. Skip types that you do not know.
 * @id: The ID. After a request it is new, and the reader's to destroy.
 * @listener: The ID that a request came to.
 * @code: As in &struct ib_ucm_message. For an error, &enum ibv_wc_status.
 * @user_data: The ID's. A new ID starts with its listener's.
 * @lost: How many events were dropped.
 * @service_id: Of a request.
 * @remote_guid: REQ, REP: the peer's node GUID.
 * @path: REQ: the way back. SIDR REQ: only its pkey.
 * @alternate_path: REQ, LAP: all zero if there is none.
 * @terms: REQ, REP. A SIDR REP has qp_num.
 * @qkey: REQ, REP, SIDR REP.
 * @port: That a request came to.
 * @data_length: The message's maximum: the wire does not say how much was meant.
 * @info_length: REJ, SIDR REP.
 * @reserved: 0
 * @data: Private data.
 * @info: Additional information.
 */
struct ib_ucm_event {
	__u32 type;
	__u32 id;
	__u32 listener;
	__u32 code;
	__aligned_u64 user_data;
	__aligned_u64 lost;
	__aligned_u64 service_id;
	__aligned_u64 remote_guid;
	struct ib_ucm_path path;
	struct ib_ucm_path alternate_path;
	struct ib_ucm_terms terms;
	__u32 qkey;
	__u8 port;
	__u8 data_length;
	__u8 info_length;
	__u8 reserved[5];
	__u8 data[IB_UCM_MAX_DATA];
	__u8 info[IB_UCM_MAX_INFO];
};

#endif
