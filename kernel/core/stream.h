/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef ANNEX_STREAM_H
#define ANNEX_STREAM_H

#include <linux/mutex.h>
#include <linux/poll.h>
#include <linux/spinlock.h>

struct annex_stream;

struct annex_stream_ops {
	/* Called with the stream's lock held. */
	bool (*has_events)(struct annex_stream *stream);
	/*
	 * Copies one record to @buf, with read_lock held. Returns 0, -EFAULT, or,
	 * if there is no record, -EAGAIN while the stream is open and -ENODEV after.
	 */
	int (*read_one)(struct annex_stream *stream, char __user *buf);
};

struct annex_stream {
	const struct annex_stream_ops *ops;
	size_t record_size;
	wait_queue_head_t wait;
	/* Lets one reader at a time copy the oldest record out. */
	struct mutex read_lock;
	/* Covers the rest, and the events of the queue or chain that embeds the stream. */
	spinlock_t lock;
	/* Events that were dropped, and that no record tells of yet. */
	u64 lost;
	bool shut;
};

void annex_stream_init(struct annex_stream *stream, const struct annex_stream_ops *ops,
		       size_t record_size);
void annex_stream_destroy(struct annex_stream *stream);
void annex_stream_wake(struct annex_stream *stream);
void annex_stream_drop(struct annex_stream *stream);
void annex_stream_shut(struct annex_stream *stream);
ssize_t annex_stream_take(struct annex_stream *stream, char __user *buf, size_t size);
ssize_t annex_stream_read(struct annex_stream *stream, struct file *filp, char __user *buf,
			  size_t size);
__poll_t annex_stream_poll(struct annex_stream *stream, struct file *filp, poll_table *table);

#endif
