// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The table of IDs: their handles, references and locking.
 *
 * One table serves all files, because the CM's callback has only a handle to go
 * by. An ID that was made for an incoming request belongs to its listener until
 * its first event has been read. Only then is it *the caller's*, so that
 * commands can name it.
 */
#include <linux/slab.h>
#include <linux/xarray.h>

#include "ucm/id.h"

/* Handles are cyclic, so a stale one names nothing for a long time. */
static DEFINE_XARRAY_ALLOC1(ids);
static u32 next_handle;

/*
 * Allocates an ID, reserves its handle and charges it to the file's user. The
 * caller must publish or discard it. Returns an ERR_PTR if memory is short or
 * the user's limit is reached.
 */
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

/* Makes the ID findable. The caller holds the file's lock, and gives its reference to the table. */
void annex_ucm_id_publish(struct ucm_id *id)
{
	lockdep_assert_held(&id->file->lock);

	list_add_tail(&id->node, &id->file->ids);
	/* The slot is reserved, so this allocates nothing. */
	xa_store(&ids, id->handle, id, GFP_ATOMIC);
}

/* Undoes annex_ucm_id_alloc(). The ID has no ib_cm_id, and is not on its file's list. */
void annex_ucm_id_discard(struct ucm_id *id)
{
	xa_erase(&ids, id->handle);
	annex_uncharge(id->file->account, ANNEX_CM_IDS, 1);
	annex_ucm_id_put(id);
}

/* Returns the ID of any file with a reference, for annex_ucm_id_put(), or NULL. It may be dead. */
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

/* Drops a reference. The last one frees the ID, and may free its file. */
void annex_ucm_id_put(struct ucm_id *id)
{
	kref_put(&id->ref, free_id);
}

/* Returns whether commands may name the ID. The caller holds the file's lock. */
bool annex_ucm_id_is_callers(struct ucm_id *id)
{
	lockdep_assert_held(&id->file->lock);
	return !id->dead && !id->listener;
}

/* As annex_ucm_id_get(), but finds only an ID of @file. */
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
	bool usable;

	spin_lock(&id->file->lock);
	usable = annex_ucm_id_is_callers(id);
	spin_unlock(&id->file->lock);
	if (READ_ONCE(id->file->device->gone))
		return -ENODEV;
	return usable ? 0 : -ENOENT;
}

/*
 * Begins a command: enters the device, finds the ID and takes its mutex.
 * annex_ucm_id_unlock() undoes all three. Returns an ERR_PTR with -ENODEV,
 * -ENOENT if @handle is not the caller's, or -EINTR on a fatal signal.
 */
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

/* Ends the command that annex_ucm_id_lock() began. The ID may be freed by this. */
void annex_ucm_id_unlock(struct ucm_id *id)
{
	mutex_unlock(&id->mutex);
	annex_ucm_leave(id->file);
	annex_ucm_id_put(id);
}

/* Handles IB_UCM_SET_USER_DATA. Events that are still unread get the new value too. */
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

/* Handles IB_UCM_QUERY_ID. An ID without an ib_cm_id reports zeros. */
int annex_ucm_query_id(struct annex_call *call)
{
	struct ib_ucm_query_id *query = annex_args(call);
	struct ucm_id *id;

	if (query->reserved)
		return -EINVAL;
	id = annex_ucm_id_lock(call->context, query->id);
	if (IS_ERR(id))
		return PTR_ERR(id);

	if (id->cm) {
		query->out_local_comm_id = be32_to_cpu(id->cm->local_id);
		query->out_remote_comm_id = be32_to_cpu(READ_ONCE(id->cm->remote_id));
		query->out_service_id = be64_to_cpu(id->cm->service_id);
	} else {
		query->out_local_comm_id = 0;
		query->out_remote_comm_id = 0;
		query->out_service_id = 0;
	}
	annex_ucm_id_unlock(id);
	return annex_reply(call);
}
