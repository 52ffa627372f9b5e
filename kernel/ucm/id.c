// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The life of an ID. It dies in two stages: kill() hides it and withdraws its
 * events; bury() ends its ib_cm_id. In between it stays on its file's list, so
 * that the device's removal still finds it.
 */
#include <linux/slab.h>
#include <linux/xarray.h>

#include "ucm/internal.h"

/* Handles are cyclic, so a stale one names nothing for a long time. */
static DEFINE_XARRAY_ALLOC1(ids);
static u32 next_handle;

struct ucm_id *annex_ucm_id_alloc(struct ucm_file *file)
{
	struct ucm_id *id;
	int ret;

	ret = annex_charge(file->account, ANNEX_CM_IDS, 1);
	if (ret)
		return ERR_PTR(ret);

	ret = -ENOMEM;
	id = kzalloc(sizeof(*id), UCM_GFP);
	if (!id)
		goto err_uncharge;
	ret = xa_alloc_cyclic(&ids, &id->handle, NULL, xa_limit_31b, &next_handle, GFP_KERNEL);
	if (ret < 0)
		goto err_free;

	kref_init(&id->ref);
	kref_get(&file->ref);
	id->file = file;
	mutex_init(&id->mutex);
	INIT_LIST_HEAD(&id->events);
	INIT_LIST_HEAD(&id->requests);
	return id;

err_free:
	kfree(id);
err_uncharge:
	annex_uncharge(file->account, ANNEX_CM_IDS, 1);
	return ERR_PTR(ret);
}

void annex_ucm_id_publish(struct ucm_id *id)
{
	lockdep_assert_held(&id->file->lock);

	list_add_tail(&id->node, &id->file->ids);
	/* The slot is reserved, so this allocates nothing. */
	xa_store(&ids, id->handle, id, GFP_ATOMIC);
}

/* Undoes annex_ucm_id_alloc(). */
void annex_ucm_id_discard(struct ucm_id *id)
{
	xa_erase(&ids, id->handle);
	annex_uncharge(id->file->account, ANNEX_CM_IDS, 1);
	annex_ucm_id_put(id);
}

/* Finds an ID of any file. */
struct ucm_id *annex_ucm_id_get(u32 handle)
{
	struct ucm_id *id;

	xa_lock(&ids);
	id = xa_load(&ids, handle);
	if (id)
		kref_get(&id->ref);
	xa_unlock(&ids);
	return id;
}

static void free_id(struct kref *ref)
{
	struct ucm_id *id = container_of(ref, struct ucm_id, ref);

	annex_ucm_file_put(id->file);
	mutex_destroy(&id->mutex);
	kfree(id);
}

void annex_ucm_id_put(struct ucm_id *id)
{
	kref_put(&id->ref, free_id);
}

bool annex_ucm_id_is_callers(struct ucm_id *id)
{
	lockdep_assert_held(&id->file->lock);
	return !id->dead && !id->listener;
}

struct ucm_id *annex_ucm_id_get_from(struct ucm_file *file, u32 handle)
{
	struct ucm_id *id = annex_ucm_id_get(handle);

	if (!id || id->file == file)
		return id;
	annex_ucm_id_put(id);
	return NULL;
}

static int check_usable(struct ucm_id *id)
{
	int ret;

	spin_lock(&id->file->lock);
	ret = annex_ucm_id_is_callers(id) ? 0 : -ENOENT;
	spin_unlock(&id->file->lock);
	return READ_ONCE(id->file->device->gone) ? -ENODEV : ret;
}

/* Also enters the device. */
struct ucm_id *annex_ucm_id_lock(struct ucm_file *file, u32 handle)
{
	struct ucm_id *id;
	int ret;

	ret = annex_ucm_enter(file);
	if (ret)
		return ERR_PTR(ret);

	ret = -ENOENT;
	id = annex_ucm_id_get_from(file, handle);
	if (!id)
		goto err_leave;
	ret = mutex_lock_killable(&id->mutex);
	if (ret)
		goto err_put;
	ret = check_usable(id);
	if (ret)
		goto err_unlock;
	return id;

err_unlock:
	mutex_unlock(&id->mutex);
err_put:
	annex_ucm_id_put(id);
err_leave:
	annex_ucm_leave(file);
	return ERR_PTR(ret);
}

void annex_ucm_id_unlock(struct ucm_id *id)
{
	mutex_unlock(&id->mutex);
	annex_ucm_leave(id->file);
	annex_ucm_id_put(id);
}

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

/* Gives an idle ID an unused ib_cm_id. Only a command takes one out of the idle state. */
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

/* For the device's removal. With no commands and no new requests, the list stands still. */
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

/* For the last close. */
void annex_ucm_destroy_all(struct ucm_file *file)
{
	struct ucm_id *id;
	bool killed;

	stop_requests(file);
	/* A listener is older than its requests, and takes the unread ones along. */
	while ((id = list_first_entry_or_null(&file->ids, struct ucm_id, node))) {
		mutex_lock(&file->chain.stream.read_lock);
		killed = kill_with_requests(id);
		mutex_unlock(&file->chain.stream.read_lock);
		if (WARN_ON(!killed))
			break;
		bury_with_requests(id);
	}
}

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
	ret = annex_reply(call) ?: annex_ucm_enter(file);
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

int annex_ucm_set_user_data(struct annex_call *call)
{
	struct ib_ucm_id *args = annex_args(call);
	struct ucm_id *id;

	if (args->reserved)
		return -EINVAL;
	id = annex_ucm_id_lock(call->context, args->id);
	if (IS_ERR(id))
		return PTR_ERR(id);

	spin_lock(&id->file->lock);
	id->user_data = args->user_data;
	spin_unlock(&id->file->lock);
	annex_ucm_id_unlock(id);
	return 0;
}

int annex_ucm_query_id(struct annex_call *call)
{
	struct ib_ucm_query_id *query = annex_args(call);
	struct ucm_id *id;

	if (query->reserved)
		return -EINVAL;
	id = annex_ucm_id_lock(call->context, query->id);
	if (IS_ERR(id))
		return PTR_ERR(id);

	query->out_local_comm_id = id->cm ? be32_to_cpu(id->cm->local_id) : 0;
	query->out_remote_comm_id = id->cm ? be32_to_cpu(READ_ONCE(id->cm->remote_id)) : 0;
	query->out_service_id = id->cm ? be64_to_cpu(id->cm->service_id) : 0;
	annex_ucm_id_unlock(id);
	return annex_reply(call);
}
