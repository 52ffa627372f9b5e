/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The IB CM, on InfiniBand and RoCE. Part of <infiniband/annex.h>, whose rules hold here too. */
#ifndef INFINIBAND_ANNEX_CM_H
#define INFINIBAND_ANNEX_CM_H

#include <infiniband/verbs.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Like strerror(), with the meaning that these calls give to @error. */
const char *ibx_cm_strerror(int error);

/* Readable when an event waits. It is the library's: poll it, and do not close it. */
int ibx_cm_get_fd(struct ibv_context *context);

/* A further descriptor, with IDs and events of its own, for the caller to close. */
int ibx_cm_open(struct ibv_context *context);

enum ibx_cm_cap {
	IBX_CM_CAP_FULL_MRA = 1 << 0, /* an MRA goes at once, with its timeout and data */
};

struct ibx_cm_attr {
	uint32_t caps; /* enum ibx_cm_cap */
	uint32_t privileged; /* this process may use any service ID and QP */
	uint64_t max_user_ids;
};

/* Pass sizeof(*attr) as @size: the struct may grow. */
int ibx_cm_query(struct ibv_context *context, struct ibx_cm_attr *attr, size_t size);

/* All numbers in these structs are in host byte order. */
struct ibx_cm_path {
	union ibv_gid dgid;
	union ibv_gid sgid;
	uint32_t flow_label;
	uint16_t dlid;
	uint16_t slid;
	uint16_t pkey;
	uint8_t hop_limit;
	uint8_t traffic_class;
	uint8_t sl;
	uint8_t mtu; /* enum ibv_mtu */
	uint8_t rate; /* enum ibv_rate */
	uint8_t packet_life_time;
};

/* Asks the SA, or on RoCE the routing table. @port 0 is any, and @sgid may be NULL. */
int ibx_cm_find_path(struct ibv_context *context, uint32_t port, const union ibv_gid *sgid,
		     const union ibv_gid *dgid, struct ibx_cm_path *path);

/* A plain value: copy it freely. Once it is destroyed, calls on any copy give ENOENT. */
struct ibx_cm_id {
	int fd;
	uint32_t handle;
};

int ibx_cm_create_id(struct ibv_context *context, uint64_t user_data, struct ibx_cm_id *id);

/* Rejects or disconnects the peer, and withdraws the ID's unread events. */
int ibx_cm_destroy_id(struct ibx_cm_id id);

int ibx_cm_set_user_data(struct ibx_cm_id id, uint64_t user_data);

struct ibx_cm_id_attr {
	uint64_t service_id;
	uint32_t local_comm_id;
	uint32_t remote_comm_id;
};

int ibx_cm_query_id(struct ibx_cm_id id, struct ibx_cm_id_attr *attr, size_t size);

#define IBX_CM_ASSIGN_SERVICE_ID 0x0200000000000000ULL

/* Replaces IBX_CM_ASSIGN_SERVICE_ID in *@service_id. @backlog 0 is 1024. */
int ibx_cm_listen(struct ibx_cm_id id, uint64_t *service_id, uint32_t backlog);

/* What a REQ or a REP says of the connection. */
struct ibx_cm_terms {
	uint32_t qp_num;
	uint32_t starting_psn; /* what the sender's QP expects first */
	uint8_t qp_type; /* RC, UC or XRC_SEND; in an event, XRC_RECV */
	uint8_t responder_resources;
	uint8_t initiator_depth;
	uint8_t flow_control;
	uint8_t retry_count;
	uint8_t rnr_retry_count;
	uint8_t srq;
	uint8_t local_cm_response_timeout; /* 4.096 us times 2 to this power */
	uint8_t remote_cm_response_timeout;
	uint8_t max_cm_retries;
	uint8_t failover_accepted;
	uint8_t target_ack_delay; /* only in events */
};

/* The usual terms for @qp, with a random PSN. If @qp is NULL, set qp_num and qp_type. */
void ibx_cm_init_terms(struct ibx_cm_terms *terms, const struct ibv_qp *qp);

/* In brackets, the most private data. */
enum ibx_cm_op {
	IBX_CM_CREATE = 0, /* these two only in ibx_cm_submit() */
	IBX_CM_DESTROY = 1,
	IBX_CM_REQ = 2, /* [92] service_id, path, terms */
	IBX_CM_REP = 3, /* [196] terms */
	IBX_CM_RTU = 4, /* [224] */
	IBX_CM_REJ = 5, /* [148] code is the reason; info */
	IBX_CM_MRA = 6, /* [222] code is the timeout, 0 to 31 */
	IBX_CM_DELAYED_MRA = 7, /* the same, sent only if the peer repeats itself */
	IBX_CM_DREQ = 8, /* [220] */
	IBX_CM_DREP = 9, /* [224] */
	IBX_CM_SIDR_REQ = 10, /* [216] service_id, path, terms.max_cm_retries; code is ms */
	IBX_CM_SIDR_REP = 11, /* [136] code is the status; terms.qp_num, qkey, info */
	IBX_CM_LAP = 12, /* these two give EOPNOTSUPP: the kernel cannot send them */
	IBX_CM_APR = 13,
};

#define IBX_CM_REJ_INVALID_SERVICE_ID 8
#define IBX_CM_REJ_CONSUMER_DEFINED 28

enum ibx_cm_sidr_status {
	IBX_CM_SIDR_SUCCESS = 0,
	IBX_CM_SIDR_UNSUPPORTED = 1, /* nobody listens */
	IBX_CM_SIDR_REJECT = 2,
	IBX_CM_SIDR_NO_QP = 3,
	IBX_CM_SIDR_REDIRECT = 4,
};

struct ibx_cm_message {
	const void *data;
	size_t data_length;
	const void *info;
	size_t info_length; /* at most 72 */
	uint64_t service_id;
	struct ibx_cm_path path;
	struct ibx_cm_terms terms;
	uint32_t code;
	uint32_t qkey;
	int owner_fd; /* for an XRC target QP, its domain's file; for a shared QP, its group */
};

/* @message may be NULL for one that is empty. */
int ibx_cm_send(struct ibx_cm_id id, enum ibx_cm_op op, const struct ibx_cm_message *message);

struct ibx_cm_command {
	enum ibx_cm_op op;
	struct ibx_cm_id id; /* IBX_CM_CREATE takes the descriptor, and sets the handle */
	uint64_t user_data; /* for IBX_CM_CREATE */
	const struct ibx_cm_message *message;
};

/* Returns how many it ran. If that is fewer than @count, errno says why the next failed. */
int ibx_cm_submit(struct ibx_cm_command *commands, int count);

/* Takes IBV_EVENT_COMM_EST, when data has overtaken the RTU. */
int ibx_cm_notify(struct ibx_cm_id id, enum ibv_event_type event);

/* For ibv_modify_qp() to @attr->qp_state: INIT, RTR or RTS. */
int ibx_cm_init_qp_attr(struct ibx_cm_id id, struct ibv_qp_attr *attr, int *mask);

/*
 * Takes @qp from RESET or INIT to RTS, after a REQ or a REP has come. @terms are
 * the caller's own: those that it has sent, or is about to send.
 */
int ibx_cm_ready_qp(struct ibx_cm_id id, struct ibv_qp *qp, const struct ibx_cm_terms *terms);

enum ibx_cm_event_type {
	IBX_CM_REQ_ERROR = 0,
	IBX_CM_REQ_RECEIVED = 1,
	IBX_CM_REP_ERROR = 2,
	IBX_CM_REP_RECEIVED = 3,
	IBX_CM_RTU_RECEIVED = 4,
	IBX_CM_USER_ESTABLISHED = 5,
	IBX_CM_DREQ_ERROR = 6,
	IBX_CM_DREQ_RECEIVED = 7,
	IBX_CM_DREP_RECEIVED = 8,
	IBX_CM_TIMEWAIT_EXIT = 9,
	IBX_CM_MRA_RECEIVED = 10,
	IBX_CM_REJ_RECEIVED = 11,
	IBX_CM_LAP_RECEIVED = 13,
	IBX_CM_SIDR_REQ_ERROR = 15,
	IBX_CM_SIDR_REQ_RECEIVED = 16,
	IBX_CM_SIDR_REP_RECEIVED = 17,
	IBX_CM_LOST = 255,
};

/* A copy, which needs no acknowledgement. */
struct ibx_cm_event {
	enum ibx_cm_event_type type;
	uint32_t code; /* as in the message; for an error, enum ibv_wc_status */
	struct ibv_context *context; /* NULL for a descriptor from ibx_cm_open() */
	struct ibx_cm_id id; /* after a request it is new, and the caller's to destroy */
	struct ibx_cm_id listener;
	uint64_t user_data; /* a new ID starts with its listener's */
	uint64_t lost;
	uint64_t service_id;
	uint64_t remote_guid;
	struct ibx_cm_path path; /* the way back */
	struct ibx_cm_path alternate_path;
	struct ibx_cm_terms terms;
	uint32_t qkey;
	uint8_t port;
	uint8_t data_length; /* the message's maximum: the wire does not say how much was meant */
	uint8_t info_length;
	uint8_t data[224];
	uint8_t info[72];
};

/* Both return how many they took, or 0 after @timeout_ms, which is -1 for none. */
int ibx_cm_get_events(int fd, struct ibx_cm_event *events, int max, int timeout_ms);

/* From every context that has its descriptor. A device that has gone gives ENODEV once. */
int ibx_cm_get_any_events(struct ibx_cm_event *events, int max, int timeout_ms);

const char *ibx_cm_event_str(enum ibx_cm_event_type type);

#ifdef __cplusplus
}
#endif

#endif
