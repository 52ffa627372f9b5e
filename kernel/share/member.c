// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A member as an object of its group, and the events that members get. */
#include "share/member.h"

static void describe_loss(void *record, u64 count)
{
	struct ib_ushare_event *event = record;

	event->type = IB_USHARE_EVENT_LOST;
	event->lost = count;
}

static const struct annex_queue_ops event_ops = {
	.slot_size = sizeof(struct ib_ushare_event),
	.record_size = sizeof(struct ib_ushare_event),
	.describe_loss = describe_loss,
};

static void describe_member(struct share_object *object, struct ib_ushare_object *info)
{
	info->pid = pid_vnr(container_of(object, struct share_member, object)->pid);
}

static void free_member(struct share_object *object)
{
	struct share_member *member = container_of(object, struct share_member, object);

	annex_queue_destroy(&member->events);
	annex_file_put(member->rights);
	put_pid(member->pid);
}

static const struct share_ops member_ops = {
	.type = IB_USHARE_MEMBER,
	.describe = describe_member,
	.free = free_member,
};

/*
 * Makes a member with the calling process's rights. The caller must publish or
 * discard it. Returns an ERR_PTR if memory is short or a limit is reached.
 */
struct share_member *annex_share_create_member(struct share_group *group)
{
	struct annex_file *rights = annex_file_create();
	struct share_member *member;

	if (!rights)
		return ERR_PTR(-ENOMEM);
	member = annex_share_alloc(group, rights->account, &member_ops, sizeof(*member), 0);
	if (IS_ERR(member)) {
		annex_file_put(rights);
		return member;
	}

	member->object.creator = member->object.id;
	member->rights = rights;
	member->pid = get_pid(task_tgid(current));
	annex_queue_init(&member->events, &event_ops);
	if (annex_queue_reserve(&member->events)) {
		annex_share_discard(&member->object);
		return ERR_PTR(-ENOMEM);
	}
	return member;
}

/* Queues @event for every member. It does not sleep; a member with a full queue loses the event. */
void annex_share_announce(struct share_group *group, struct ib_ushare_event event)
{
	struct share_member *member;

	spin_lock(&group->members_lock);
	list_for_each_entry(member, &group->members, node)
		annex_queue_post(&member->events, &event);
	spin_unlock(&group->members_lock);
}

/* Ends every member's events: a read gives what is left, and then ENODEV. */
void annex_share_shut_members(struct share_group *group)
{
	struct share_member *member;

	spin_lock(&group->members_lock);
	list_for_each_entry(member, &group->members, node)
		annex_queue_shut(&member->events);
	spin_unlock(&group->members_lock);
}

/* Returns whether a member of @group is charged to @account at this moment. */
bool annex_share_has_member(struct share_group *group, struct annex_account *account)
{
	struct share_member *member;
	bool found = false;

	spin_lock(&group->members_lock);
	list_for_each_entry(member, &group->members, node)
		found |= member->object.account == account;
	spin_unlock(&group->members_lock);
	return found;
}

/* Runs @command with the group's device entered. Returns its result, or -ENODEV. */
int annex_share_on_device(struct annex_call *call, int (*command)(struct annex_call *call))
{
	struct annex_device *device = annex_share_enter(share_group_of(call));
	int ret;

	if (IS_ERR(device))
		return PTR_ERR(device);
	ret = command(call);
	annex_device_leave(device);
	return ret;
}
