// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The reader's end of a file's events: read(), poll(), the count of lost
 * events, and the end of the stream. The events themselves are kept by the
 * structure that embeds the stream, which is a queue (queue.c) or a chain
 * (chain.c).
 *
 * Lock order: read_lock, then lock. A reader may stall in a page fault with
 * read_lock held, so whoever adds an event takes only the second.
 */
#include <linux/sched.h>

#include "core/counters.h"
#include "core/stream.h"

/* Readers get records of @record_size bytes. annex_stream_destroy() undoes this. */
void annex_stream_init(struct annex_stream *stream, const struct annex_stream_ops *ops,
		       size_t record_size)
{
	*stream = (struct annex_stream){ .ops = ops, .record_size = record_size };
	init_waitqueue_head(&stream->wait);
	mutex_init(&stream->read_lock);
	spin_lock_init(&stream->lock);
}

/* Nobody may be using the stream any more. */
void annex_stream_destroy(struct annex_stream *stream)
{
	mutex_destroy(&stream->read_lock);
}

/* Tells readers that there is a new record. It may be called in any context. */
void annex_stream_wake(struct annex_stream *stream)
{
	wake_up_interruptible_poll(&stream->wait, EPOLLIN | EPOLLRDNORM);
}

/* Counts an event that the caller cannot afford to store. Interrupts must be enabled. */
void annex_stream_drop(struct annex_stream *stream)
{
	spin_lock_irq(&stream->lock);
	stream->lost++;
	spin_unlock_irq(&stream->lock);
	annex_count(ANNEX_EVENTS_LOST);
	annex_stream_wake(stream);
}

/* Says that no more events will come. Readers get what is left, and then -ENODEV. */
void annex_stream_shut(struct annex_stream *stream)
{
	spin_lock_irq(&stream->lock);
	stream->shut = true;
	spin_unlock_irq(&stream->lock);
	wake_up_interruptible_all(&stream->wait);
}

static __poll_t readiness(struct annex_stream *stream)
{
	__poll_t ready = 0;

	spin_lock_irq(&stream->lock);
	if (stream->lost || stream->ops->has_events(stream))
		ready |= EPOLLIN | EPOLLRDNORM;
	if (stream->shut)
		ready |= EPOLLHUP;
	spin_unlock_irq(&stream->lock);
	return ready;
}

/*
 * Copies as many whole records as fit to @buf, and never waits for an event.
 * Returns the number of bytes copied. If it could copy none, it returns -EAGAIN,
 * -ENODEV once the stream is shut, -EFAULT or -ERESTARTSYS.
 */
ssize_t annex_stream_take(struct annex_stream *stream, char __user *buf, size_t size)
{
	size_t done = 0;
	int ret = 0;

	if (mutex_lock_interruptible(&stream->read_lock))
		return -ERESTARTSYS;
	while (size - done >= stream->record_size) {
		ret = stream->ops->read_one(stream, buf + done);
		if (ret)
			break;
		done += stream->record_size;
		cond_resched();
	}
	mutex_unlock(&stream->read_lock);
	if (done)
		return done;
	return ret;
}

/*
 * Implements read(). It is annex_stream_take(), but waits for the first record
 * unless @filp is non-blocking, and returns -EINVAL if no record fits in @size.
 */
ssize_t annex_stream_read(struct annex_stream *stream, struct file *filp, char __user *buf,
			  size_t size)
{
	ssize_t ret;

	if (size < stream->record_size)
		return -EINVAL;

	for (;;) {
		ret = annex_stream_take(stream, buf, size);
		if (ret != -EAGAIN || filp->f_flags & O_NONBLOCK)
			return ret;
		if (wait_event_interruptible(stream->wait, readiness(stream)))
			return -ERESTARTSYS;
	}
}

/* Implements poll(): EPOLLIN while there is a record, and EPOLLHUP once the stream is shut. */
__poll_t annex_stream_poll(struct annex_stream *stream, struct file *filp, poll_table *table)
{
	poll_wait(filp, &stream->wait, table);
	return readiness(stream);
}
