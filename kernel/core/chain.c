// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * A chain holds events that may have to be withdrawn before they are read.
 * Their owner allocates them and bounds their number, and the chain only links
 * them in order. A record of lost events goes ahead of all that are linked.
 */
#include "core/chain.h"

static struct annex_chain *to_chain(struct annex_stream *stream)
{
	return container_of(stream, struct annex_chain, stream);
}

static bool has_events(struct annex_stream *stream)
{
	return !list_empty(&to_chain(stream)->events);
}

/* More events may be lost during the copy. They stay counted, for the next record. */
static int read_loss(struct annex_chain *chain, u64 lost, char __user *buf)
{
	int ret = chain->ops->deliver_loss(lost, buf);

	if (ret)
		return ret;
	spin_lock_irq(&chain->stream.lock);
	chain->stream.lost -= lost;
	spin_unlock_irq(&chain->stream.lock);
	return 0;
}

static int read_one(struct annex_stream *stream, char __user *buf)
{
	struct annex_chain *chain = to_chain(stream);
	struct list_head *event = NULL;
	bool shut;
	u64 lost;

	spin_lock_irq(&stream->lock);
	if (has_events(stream))
		event = chain->events.next;
	lost = stream->lost;
	shut = stream->shut;
	spin_unlock_irq(&stream->lock);

	if (lost)
		return read_loss(chain, lost, buf);
	if (event)
		return chain->ops->deliver(event, buf);
	return shut ? -ENODEV : -EAGAIN;
}

static const struct annex_stream_ops stream_ops = {
	.has_events = has_events,
	.read_one = read_one,
};

/* A chain allocates nothing, so annex_stream_destroy() on its stream undoes this. */
void annex_chain_init(struct annex_chain *chain, const struct annex_chain_ops *ops)
{
	annex_stream_init(&chain->stream, &stream_ops, ops->record_size);
	chain->ops = ops;
	INIT_LIST_HEAD(&chain->events);
}

/* Appends @event, which must stay valid until it is withdrawn. Interrupts must be enabled. */
void annex_chain_add(struct annex_chain *chain, struct list_head *event)
{
	spin_lock_irq(&chain->stream.lock);
	list_add_tail(event, &chain->events);
	spin_unlock_irq(&chain->stream.lock);
	annex_stream_wake(&chain->stream);
}

/* Unlinks @event. The caller holds read_lock, so that no other reader is copying it. */
void annex_chain_withdraw(struct annex_chain *chain, struct list_head *event)
{
	lockdep_assert_held(&chain->stream.read_lock);

	spin_lock_irq(&chain->stream.lock);
	list_del(event);
	spin_unlock_irq(&chain->stream.lock);
}
