// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Hands events to readers. Queues hold references, so an event is stored once. */
#include <linux/slab.h>
#include <linux/uaccess.h>
#include <rdma/ib_user_mad.h>

#include "core/counters.h"
#include "core/trace.h"
#include "trap/port.h"

static_assert(offsetof(struct ib_utrap_record, mad) == sizeof(struct ib_user_mad_hdr));
static_assert(offsetof(struct ib_utrap_record, pkey_index) ==
	      offsetof(struct ib_user_mad_hdr, pkey_index));
static_assert(sizeof(struct ib_utrap_notice) == IB_UTRAP_NOTICE_SIZE);

/* With no event, it stands for @lost dropped ones, or for a gap if that is 0. */
struct slot {
	struct trap_event *event;
	union {
		struct annex_account *account;
		u64 lost;
	};
};

/* Returns an empty event with one reference, for annex_trap_event_put(), or NULL. */
struct trap_event *annex_trap_event_create(enum ib_utrap_kind kind)
{
	struct trap_event *event = kzalloc(sizeof(*event), GFP_KERNEL);

	if (event) {
		kref_init(&event->ref);
		event->record.kind = kind;
		event->record.length = sizeof(event->record);
	}
	return event;
}

static void event_free(struct kref *ref)
{
	kfree(container_of(ref, struct trap_event, ref));
}

/* Drops a reference. Each queue that has the event holds one. */
void annex_trap_event_put(struct trap_event *event)
{
	kref_put(&event->ref, event_free);
}

static void describe_loss(void *to, u64 count)
{
	((struct slot *)to)->lost = count;
}

static noinline int copy_marker(u64 lost, char __user *buf)
{
	struct ib_utrap_record record = {
		.kind = lost ? IB_UTRAP_LOST : IB_UTRAP_MISSED,
		.status = lost ? ENOBUFS : ENETRESET,
		.lost = lost,
		.length = sizeof(record),
	};

	return copy_to_user(buf, &record, sizeof(record)) ? -EFAULT : 0;
}

static int copy_out(const void *from, char __user *buf)
{
	const struct slot *slot = from;

	if (!slot->event)
		return copy_marker(slot->lost, buf);
	return copy_to_user(buf, &slot->event->record, sizeof(slot->event->record)) ? -EFAULT : 0;
}

static void release(void *from)
{
	struct slot *slot = from;

	if (!slot->event)
		return;
	annex_uncharge(slot->account, ANNEX_QUEUED_TRAPS, 1);
	annex_trap_event_put(slot->event);
}

const struct annex_queue_ops annex_trap_queue_ops = {
	.slot_size = sizeof(struct slot),
	.record_size = sizeof(struct ib_utrap_record),
	.describe_loss = describe_loss,
	.copy_out = copy_out,
	.release = release,
};

static bool wants(const struct trap_subscription *sub, const struct ib_utrap_notice *notice)
{
	if (sub->trap != IB_UTRAP_ANY && sub->trap != be16_to_cpu(notice->trap))
		return false;
	return !sub->match_gid ||
	       !memcmp(&sub->gid, notice->details + IB_UTRAP_DETAILS_GID_OFFSET, sizeof(sub->gid));
}

/* No cgroup pays for a shared event, so each user's share has a limit. */
static void post(struct trap_reader *reader, struct trap_event *event)
{
	struct slot slot = { .event = event, .account = reader->account };

	if (annex_charge(reader->account, ANNEX_QUEUED_TRAPS, 1)) {
		annex_queue_drop(&reader->queue);
		return;
	}
	kref_get(&event->ref);
	if (!annex_queue_post(&reader->queue, &slot))
		release(&slot);
}

static void deliver_to(struct trap_port *port, u16 trap, struct trap_event *event)
{
	struct trap_topic *topic = xa_load(&port->topics, trap);
	struct trap_subscription *sub;

	if (!topic)
		return;

	list_for_each_entry(sub, &topic->subscriptions, topic_node) {
		if (sub->reader->serial == port->serial || !wants(sub, trap_notice(event)))
			continue;
		sub->reader->serial = port->serial;
		post(sub->reader, event);
	}
}

/*
 * Queues @event once for each reader that wants it, however many of its
 * subscriptions match. The caller holds port->lock, keeps its reference, and
 * must not change the event afterwards.
 */
void annex_trap_deliver(struct trap_port *port, struct trap_event *event)
{
	const struct ib_utrap_notice *notice = trap_notice(event);

	lockdep_assert_held(&port->lock);
	annex_count(ANNEX_TRAPS_RECEIVED);
	trace_annex_trap(port->ibdev->index, port->number, be16_to_cpu(notice->trap),
			 notice->details + IB_UTRAP_DETAILS_GID_OFFSET);
	port->serial++;
	deliver_to(port, be16_to_cpu(notice->trap), event);
	deliver_to(port, IB_UTRAP_ANY, event);
}

/*
 * Tells each reader with a subscription that it may have missed events. The
 * caller holds port->lock. This needs no memory, so it also stands in for an
 * event that could not be allocated.
 */
void annex_trap_announce_gap(struct trap_port *port)
{
	struct trap_reader *reader;
	struct slot gap = {};

	lockdep_assert_held(&port->lock);
	list_for_each_entry(reader, &port->readers, node)
		if (!list_empty(&reader->subscriptions))
			annex_queue_post(&reader->queue, &gap);
}
