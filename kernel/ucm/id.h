/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef ANNEX_UCM_ID_H
#define ANNEX_UCM_ID_H

#include "compat/cm.h"
#include "core/ioctl.h"
#include "ucm/file.h"

/* The CM's workers allocate for a user, and must not wait for its cgroup's OOM killer. */
#define UCM_GFP (GFP_KERNEL_ACCOUNT | __GFP_RETRY_MAYFAIL | __GFP_NOWARN)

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

struct ucm_id *annex_ucm_id_alloc(struct ucm_file *file);
void annex_ucm_id_publish(struct ucm_id *id);
void annex_ucm_id_discard(struct ucm_id *id);
struct ucm_id *annex_ucm_id_get(u32 handle);
void annex_ucm_id_put(struct ucm_id *id);
bool annex_ucm_id_is_callers(struct ucm_id *id);
struct ucm_id *annex_ucm_id_get_from(struct ucm_file *file, u32 handle);
struct ucm_id *annex_ucm_id_lock(struct ucm_file *file, u32 handle);
void annex_ucm_id_unlock(struct ucm_id *id);
int annex_ucm_set_user_data(struct annex_call *call);
int annex_ucm_query_id(struct annex_call *call);

#endif
