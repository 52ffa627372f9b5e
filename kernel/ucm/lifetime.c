// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The life of an ID. It dies in two stages: kill() hides it and withdraws its
 * events; bury() ends its ib_cm_id. In between it stays on its file's list, so
 * that the device's removal still finds it.
 */
#include "ucm/event.h"
#include "ucm/id.h"
#include "ucm/lifetime.h"
#include "ucm/unanswered.h"

static void replace_cm(struct ucm_id *id, struct ib_cm_id *cm)
{
	lockdep_assert_held(&id->mutex);

	spin_lock(&id->file->lock);
	swap(id->cm, cm);
	id->notified = false;
	annex_ucm_settle_unanswered(id);
	spin_unlock(&id->file->lock);
	if (cm)
		ib_destroy_cm_id(cm);
}

/*
 * Gives an idle ID an unused ib_cm_id. The caller has locked the ID, so it
 * stays idle: only a command takes it out of that state. Returns 0, -EINVAL if
 * the ID is not idle, or the CM's error.
 */
int annex_ucm_id_renew(struct ucm_id *id)
{
	struct ib_cm_id *cm;

	if (id->cm && READ_ONCE(id->cm->state) != IB_CM_IDLE)
		return -EINVAL;

	cm = ib_create_cm_id(ucm_ibdev(id->file), annex_ucm_handle_event, xa_mk_value(id->handle));
	if (IS_ERR(cm))
		return PTR_ERR(cm);
	replace_cm(id, cm);
	return 0;
}

/* The CM rejects or disconnects the peer. */
static void retire(struct ucm_id *id)
{
	mutex_lock(&id->mutex);
	replace_cm(id, NULL);
	mutex_unlock(&id->mutex);
}

static void stop_requests(struct ucm_file *file)
{
	spin_lock(&file->lock);
	file->closing = true;
	spin_unlock(&file->lock);
}

/*
 * Destroys the ib_cm_id of each of the file's IDs, for the device's removal.
 * The IDs themselves stay. The caller holds the device's lock for writing: with
 * no commands and no new requests, the list stands still.
 */
void annex_ucm_retire_all(struct ucm_file *file)
{
	struct ucm_id *id;

	lockdep_assert_held_write(&file->device->lock);

	stop_requests(file);
	list_for_each_entry(id, &file->ids, node) {
		retire(id);
		cond_resched();
	}
}

static void kill(struct ucm_id *id)
{
	id->dead = true;
	annex_ucm_withdraw_events(id);
}

/* Works without the device too. */
static void bury(struct ucm_id *id)
{
	struct ucm_file *file = id->file;

	down_read(&file->device->lock);
	retire(id);
	spin_lock(&file->lock);
	list_del(&id->node);
	spin_unlock(&file->lock);
	up_read(&file->device->lock);

	annex_ucm_id_discard(id);
	cond_resched();
}

/* Returns whether it was still the caller's, who then has to bury it. */
static bool kill_with_requests(struct ucm_id *id)
{
	struct ucm_id *request;
	bool usable;

	lockdep_assert_held(&id->file->chain.stream.read_lock);

	spin_lock(&id->file->lock);
	usable = annex_ucm_id_is_callers(id);
	if (usable) {
		kill(id);
		list_for_each_entry(request, &id->requests, request_node)
			kill(request);
	}
	spin_unlock(&id->file->lock);
	return usable;
}

static void bury_with_requests(struct ucm_id *id)
{
	struct ucm_id *request, *next;

	list_for_each_entry_safe(request, next, &id->requests, request_node)
		bury(request);
	bury(id);
}

/* Destroys all of the file's IDs, for the last close. The caller holds no lock. */
void annex_ucm_destroy_all(struct ucm_file *file)
{
	struct ucm_id *id;
	bool killed;

	stop_requests(file);
	/* A listener is older than its requests, and takes the unread ones along. */
	while (!list_empty(&file->ids)) {
		id = list_first_entry(&file->ids, struct ucm_id, node);
		mutex_lock(&file->chain.stream.read_lock);
		killed = kill_with_requests(id);
		mutex_unlock(&file->chain.stream.read_lock);
		if (WARN_ON(!killed))
			break;
		bury_with_requests(id);
	}
}

/*
 * Handles IB_UCM_DESTROY_ID, even after the device has gone. A listener's
 * unread requests go too.
 */
int annex_ucm_destroy_id(struct annex_call *call)
{
	struct ib_ucm_id *args = annex_args(call);
	struct ucm_file *file = call->context;
	struct ucm_id *id;
	int ret;

	if (args->reserved)
		return -EINVAL;
	id = annex_ucm_id_get_from(file, args->id);
	if (!id)
		return -ENOENT;

	ret = mutex_lock_killable(&file->chain.stream.read_lock);
	if (!ret) {
		ret = kill_with_requests(id) ? 0 : -ENOENT;
		mutex_unlock(&file->chain.stream.read_lock);
	}
	if (!ret)
		bury_with_requests(id);
	annex_ucm_id_put(id);
	return ret;
}

/* Handles IB_UCM_CREATE_ID. The reply is written before the ID can be found. */
int annex_ucm_create_id(struct annex_call *call)
{
	struct ib_ucm_id *args = annex_args(call);
	struct ucm_file *file = call->context;
	struct ucm_id *id;
	int ret;

	if (args->reserved)
		return -EINVAL;
	id = annex_ucm_id_alloc(file);
	if (IS_ERR(id))
		return PTR_ERR(id);

	id->user_data = args->user_data;
	args->id = id->handle;
	ret = annex_reply(call);
	if (!ret)
		ret = annex_ucm_enter(file);
	if (ret) {
		annex_ucm_id_discard(id);
		return ret;
	}
	spin_lock(&file->lock);
	annex_ucm_id_publish(id);
	spin_unlock(&file->lock);
	annex_ucm_leave(file);
	return 0;
}
