/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * A group holds objects, its members among them, in one table. An object ends
 * in two steps: it is stopped, which releases what it has on the device, and
 * then discarded. The device's removal only stops them, so that members can
 * still take their completions.
 *
 * Commands that make, change or destroy an object enter the device, so neither
 * removal nor the last close runs beside them. An MR of I/O memory leaves that
 * to its region, and has nothing to stop. Posting and polling do not enter: they
 * take only their CQ's lock, under which a stopped queue is marked. No lock is
 * held over an access to user memory that could fault, so a member that is
 * stopped or stalled holds up no other. Two commands can delay the device's
 * removal, as their uverbs and ucma forms do: pinning waits for page faults, and
 * a connect on siw for TCP.
 *
 * Lock order:
 *   groups_lock
 *   share_group.shutdown
 *     share_qp.control
 *       share_group.lock
 *         rdma_cm's handler mutex
 *           share_qp.state_lock
 *     share_group.qp_teardown
 *       share_cq.lock
 */
#ifndef ANNEX_SHARE_INTERNAL_H
#define ANNEX_SHARE_INTERNAL_H

#include <linux/path.h>
#include <rdma/ib_ushare.h>
#include <rdma/rdma_cm.h>

#include "core/file.h"
#include "core/kernel_pd.h"
#include "share/share.h"

#define SHARE_REMOTE_ACCESS \
	(IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_ATOMIC)

struct share_group {
	struct kref ref;
	u32 id;
	struct annex_account *account;
	struct rdma_cgroup *cgroup;
	/* Valid until the group is dead. */
	struct ib_device *ibdev;
	struct annex_kernel_pd *pd;
	struct ib_ushare_query_sharing limits;
	bool is_iwarp;

	/* Covered by groups_lock. */
	unsigned int nr_members;
	struct hlist_node name_node;
	struct path name;

	/* Held while the group dies, and while a member leaves. */
	struct mutex shutdown;
	bool dead;
	/* Covers taking an object out of the table, and the users of each. */
	struct mutex lock;
	struct xarray objects;
	u32 next_id;
	/* Lets a CQ have one dying QP at a time. */
	struct mutex qp_teardown;

	spinlock_t members_lock;
	struct list_head members;
};

struct share_object;

struct share_ops {
	enum ib_ushare_type type;
	bool is_hca_object;
	/* All are optional. */
	void (*describe)(struct share_object *object, struct ib_ushare_object *info);
	/* Turns later commands away, or returns false if one is running. */
	bool (*try_close)(struct share_object *object);
	/* Releases what the object has on the device. */
	void (*stop)(struct share_object *object);
	/* Releases what may have to wait for userspace. */
	void (*forget)(struct share_object *object);
	/* With the last reference. */
	void (*free)(struct share_object *object);
	bool (*is_ready)(struct share_object *object);
};

/* Comes first in each kind of object, which is freed after a grace period. */
struct share_object {
	struct rcu_head rcu;
	struct kref ref;
	const struct share_ops *ops;
	struct share_group *group;
	u32 id;
	u32 creator;
	u64 tag;
	struct annex_account *account;
	struct rdma_cgroup *cgroup;
	u32 queue_entries;
	/* The QPs and SRQs that need it. Raised under the group's lock. */
	atomic_t users;
	bool stopped;
	wait_queue_head_t wait;
};

struct share_member {
	struct share_object object;
	/* Its account, and its opener's rights. */
	struct annex_file *rights;
	struct pid *pid;
	struct list_head node;
	struct annex_queue events;
};

struct share_mr {
	struct share_object object;
	u64 base;
	u64 length;
	u32 lkey;
	u32 rkey;
	u32 access;
	u32 flags;
	bool revoked;
	/* One of these two. */
	struct ib_mr *ibmr;
	struct annex_region *region;
	u64 pinned_pages;
	struct file *buffer;
};

/* A work request, from its posting until a member has its completion. */
struct share_slot {
	struct list_head node;
	/* NULL unless the device has it. */
	struct share_queue *queue;
	u32 generation;
	bool signaled;
	struct ib_ushare_wc wc;
};

struct share_cq {
	struct share_object object;
	u32 depth;
	struct share_slot *slots;

	/* Covers the rest, the slots, and the queues that complete here. */
	struct mutex lock;
	struct ib_cq *ibcq;
	bool ever_armed;
	struct list_head free;
	struct list_head done;
	u32 nr_done;
	/* Completions may name this QP after it is freed. */
	const struct ib_qp *dying_qp;
	u32 dying_id;
};

/* A send queue, a receive queue, or an SRQ. */
struct share_queue {
	struct share_cq *cq;
	u32 owner;
	u32 depth;
	u32 max_sge;
	bool is_srq;
	/* Covered by the CQ's lock. */
	bool shut;
	u32 nr_posted;
	struct list_head posted;
};

struct share_srq {
	struct share_object object;
	struct ib_srq *ibsrq;
	struct share_queue queue;
};

/* What rdma_cm has told of the far end. */
struct share_peer {
	struct ib_ushare_address local;
	struct ib_ushare_address remote;
	u8 responder_resources;
	u8 initiator_depth;
	u8 data_length;
	u8 data[IB_USHARE_MAX_DATA];
};

struct share_qp {
	struct share_object object;
	struct ib_qp *ibqp;
	u32 qp_num;
	struct share_queue send;
	struct share_queue recv;
	struct share_srq *srq;
	struct work_struct failure_work;

	/* One command at a time. It covers cm. */
	struct mutex control;
	struct rdma_cm_id *cm;
	struct completion resolved;
	int resolution;

	/* Covers the rest, and changes to ibqp's state. */
	struct mutex state_lock;
	enum ib_ushare_state state;
	enum ib_qp_state verbs_state;
	int error;
	struct share_peer peer;
};

struct share_request {
	struct share_object object;
	struct rdma_cm_id *cm;
	struct share_peer peer;
};

static inline struct share_group *share_group_of(struct annex_call *call)
{
	return ((struct share_member *)call->context)->object.group;
}

/* driver.c */
void annex_share_describe_device(struct ib_device *ibdev, struct ib_ushare_query_sharing *query);

/* group.c */
struct share_group *annex_share_find_group(struct ib_ushare_open_group *args);
struct annex_device *annex_share_enter(struct share_group *group);
int annex_share_on_device(struct annex_call *call, int (*command)(struct annex_call *call));
int annex_share_add_member(struct share_group *group);
void annex_share_drop_member(struct share_group *group);
void annex_share_group_put(struct share_group *group);

/* member.c */
struct share_member *annex_share_create_member(struct share_group *group);
int annex_share_open_member(struct share_group *group);
bool annex_share_has_member(struct share_group *group, struct annex_account *account);
void annex_share_announce(struct share_group *group, struct ib_ushare_event event);
void annex_share_shut_members(struct share_group *group);

/* object.c */
void *annex_share_alloc(struct share_group *group, struct annex_account *account,
			const struct share_ops *ops, size_t size, u32 queue_entries);
void *annex_share_new(struct annex_call *call, const struct share_ops *ops, size_t size, u64 tag,
		      u32 queue_entries);
int annex_share_publish(struct share_object *object);
void annex_share_discard(struct share_object *object);
void annex_share_abandon(struct share_object *object);
void *annex_share_get(struct share_group *group, u32 id, enum ib_ushare_type type);
void annex_share_put(struct share_object *object);
void *annex_share_use(struct share_group *group, u32 id, enum ib_ushare_type type);
int annex_share_claim(struct share_object *object);
void annex_share_stop(struct share_object *object);
int annex_share_describe_next(struct share_group *group, u32 after, struct ib_ushare_object *info);
int annex_share_query_object(struct annex_call *call);
int annex_share_open_object(struct annex_call *call);
int annex_share_destroy(struct annex_call *call);

/* mr.c */
int annex_share_reg_mr(struct annex_call *call);

/* cq.c */
void annex_share_queue_init(struct share_queue *queue, struct share_object *owner,
			    struct share_cq *cq, u32 depth, u32 max_sge);
int annex_share_take_slot(struct share_queue *queue, const struct ib_ushare_wc *wc, bool signaled,
			  u64 *cookie);
void annex_share_return_slot(struct share_queue *queue, u64 cookie);
void annex_share_queue_shut(struct share_queue *queue, const struct ib_qp *dying);
void annex_share_queue_flush(struct share_queue *queue);
int annex_share_create_cq(struct annex_call *call);
int annex_share_poll_cq(struct annex_call *call);

/* qp.c */
void annex_share_stop_using(void *used);
void annex_share_put_used(void *used);
void annex_share_close_qp(struct share_qp *qp, int error);
void annex_share_close_qp_later(struct share_qp *qp);
int annex_share_control_qp(struct annex_call *call, u32 id,
			   int (*command)(struct share_qp *qp, void *data), void *data);
int annex_share_create_srq(struct annex_call *call);
int annex_share_create_qp(struct annex_call *call);

/* modify.c */
int annex_share_move_qp(struct share_qp *qp, struct ib_qp_attr *attr, int mask);
int annex_share_modify_qp(struct annex_call *call);

/* post.c */
int annex_share_post(struct annex_call *call);

/* connect.c */
bool annex_share_address_is_valid(const struct ib_ushare_address *address);
void annex_share_note_peer(struct share_peer *peer, struct rdma_cm_id *cm,
			   const struct rdma_conn_param *param);
void annex_share_end_connection(struct share_qp *qp);
int annex_share_connect(struct annex_call *call);
int annex_share_accept(struct annex_call *call);
int annex_share_disconnect(struct annex_call *call);
int annex_share_query_peer(struct annex_call *call);

/* listen.c */
int annex_share_listen(struct annex_call *call);
int annex_share_take_request(struct annex_call *call);
struct share_request *annex_share_claim_request(struct share_group *group, u32 id);
void annex_share_reject_requests_of(struct share_member *member);

#endif
