/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * A file holds IDs, and an ID holds at most one ib_cm_id. The CM trusts its
 * callers not to reuse one, so each carries a single listen, REQ or SIDR REQ,
 * and an idle ID gets a new one for the next.
 *
 * Lock order: ucm_device.lock, ucm_id.mutex, ucm_file.lock.
 * A reader may stall in a page fault with the read_lock held, so that one is
 * taken only before ucm_file.lock, and never inside ucm_device.lock.
 */
#ifndef ANNEX_UCM_INTERNAL_H
#define ANNEX_UCM_INTERNAL_H

#include <linux/if_ether.h>
#include <rdma/ib_ucm.h>

#include "compat/cm.h"
#include "core/account.h"
#include "core/cdev.h"
#include "core/chain.h"
#include "core/ioctl.h"

/* The CM's workers allocate for a user, and must not wait for its cgroup's OOM killer. */
#define UCM_GFP (GFP_KERNEL_ACCOUNT | __GFP_RETRY_MAYFAIL | __GFP_NOWARN)

struct ucm_device {
	struct annex_node node;
	/* Commands read-lock it while they use the device, and touch no user memory meanwhile. */
	struct rw_semaphore lock;
	bool gone;
	/* Changed under the read lock and files_lock; removal walks it under the write lock. */
	struct list_head files;
	spinlock_t files_lock;
};

/* The last neighbour that was looked up, which spares a burst of requests the work. */
struct ucm_route {
	union ib_gid sgid;
	union ib_gid dgid;
	int ifindex;
	unsigned long expires;
	u8 dmac[ETH_ALEN];
	u8 hop_limit;
};

struct ucm_file {
	struct kref ref;
	struct ucm_device *device;
	struct list_head node;
	struct annex_account *account;
	struct mem_cgroup *memcg;
	struct net *net;
	bool opener_privileged;
	struct annex_chain chain;
	/* Covers the rest, and most of each ID. */
	spinlock_t lock;
	struct list_head ids;
	bool closing;
	struct ucm_route route;
};

struct ucm_id {
	struct kref ref;
	struct ucm_file *file;
	u32 handle;
	/* One command at a time. */
	struct mutex mutex;
	/* These two are written under both the mutex and the file's lock. */
	struct ib_cm_id *cm;
	bool notified;
	/* The file's lock covers the rest. */
	struct list_head node;
	u64 user_data;
	bool dead;
	/* Whether its user is charged for a message that awaits an answer, and how. */
	bool unanswered;
	enum annex_resource unanswered_as;
	struct list_head events;
	u32 nr_events;
	/* A listener's unread requests, each an ID that is not yet the caller's. */
	struct list_head requests;
	u32 nr_requests;
	u32 backlog;
	struct ucm_id *listener;
	struct list_head request_node;
};

/* A checked path, and the GID that it leaves from. */
struct ucm_path {
	struct sa_path_rec record;
	const struct ib_gid_attr *source;
};

static inline struct ib_device *ucm_ibdev(struct ucm_file *file)
{
	return file->device->node.ibdev;
}

/* device.c */
int annex_ucm_enter(struct ucm_file *file);
void annex_ucm_leave(struct ucm_file *file);

/* file.c */
extern const struct file_operations annex_ucm_fops;
void annex_ucm_file_put(struct ucm_file *file);

/* id.c */
bool annex_ucm_id_is_callers(struct ucm_id *id);
struct ucm_id *annex_ucm_id_get_from(struct ucm_file *file, u32 handle);
struct ucm_id *annex_ucm_id_alloc(struct ucm_file *file);
void annex_ucm_id_publish(struct ucm_id *id);
void annex_ucm_id_discard(struct ucm_id *id);
struct ucm_id *annex_ucm_id_get(u32 handle);
void annex_ucm_id_put(struct ucm_id *id);
struct ucm_id *annex_ucm_id_lock(struct ucm_file *file, u32 handle);
void annex_ucm_id_unlock(struct ucm_id *id);
int annex_ucm_id_renew(struct ucm_id *id);
void annex_ucm_retire_all(struct ucm_file *file);
void annex_ucm_destroy_all(struct ucm_file *file);
int annex_ucm_create_id(struct annex_call *call);
int annex_ucm_destroy_id(struct annex_call *call);
int annex_ucm_set_user_data(struct annex_call *call);
int annex_ucm_query_id(struct annex_call *call);

/* event.c */
bool annex_ucm_is_known_event(const struct ib_cm_event *event);
void annex_ucm_describe_event(struct ib_ucm_event *record, const struct ib_cm_event *event);
extern const struct annex_chain_ops annex_ucm_chain_ops;
int annex_ucm_handle_event(struct ib_cm_id *cm, const struct ib_cm_event *cm_event);
bool annex_ucm_awaits_rtu(struct ucm_id *id);
int annex_ucm_report_established(struct ucm_id *id);
void annex_ucm_await_handlers(void);
void annex_ucm_withdraw_events(struct ucm_id *id);

/* message.c */
int annex_ucm_listen(struct annex_call *call);
int annex_ucm_send(struct annex_call *call);
int annex_ucm_notify_established(struct annex_call *call);
int annex_ucm_qp_attr(struct annex_call *call);

/* unanswered.c */
void annex_ucm_note_unanswered(struct ucm_id *id, enum annex_resource resource);
void annex_ucm_settle_unanswered(struct ucm_id *id);

/* path.c */
int annex_ucm_path_get(struct ucm_file *file, const struct ib_ucm_path *given,
		       struct ucm_path *path);
void annex_ucm_path_describe(struct ib_ucm_path *path, struct sa_path_rec *record);
int annex_ucm_find_path(struct annex_call *call);

/* roce.c */
bool annex_ucm_gid_is_visible(struct ucm_file *file, const struct ib_gid_attr *gid);
const struct ib_gid_attr *annex_ucm_roce_source(struct ucm_file *file, u32 port,
						const union ib_gid *gid, bool exact);
int annex_ucm_roce_route(struct ucm_file *file, const struct ib_gid_attr *source,
			 struct sa_path_rec *record);

/* policy.c */
bool annex_ucm_caller_privileged(void);
bool annex_ucm_privileged(const struct ucm_file *file);
int annex_ucm_check_service(struct ucm_file *file, u64 service_id, const union ib_gid *peer);
int annex_ucm_check_qp(struct ucm_file *file, u32 qp_num, struct file *owner);

#endif
