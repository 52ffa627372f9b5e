/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The structures that all files of the feature share. trap.h defines their terms. */
#ifndef ANNEX_TRAP_PORT_H
#define ANNEX_TRAP_PORT_H

#include <rdma/ib_mad.h>
#include <rdma/ib_utrap.h>

#include "core/account.h"
#include "core/cdev.h"
#include "core/queue.h"

struct trap_port;
struct trap_topic;

struct trap_source {
	enum ib_utrap_source kind;
	/* For the port's whole life. */
	int (*attach)(struct trap_port *port);
	void (*detach)(struct trap_port *port);
	/* From the first subscription to the last, under port->control. */
	int (*start)(struct trap_port *port);
	void (*stop)(struct trap_port *port);
	/* Under port->lock: a topic got its first subscription, or lost its last. */
	void (*topic_changed)(struct trap_port *port, struct trap_topic *topic);
	void (*port_event)(struct trap_port *port, enum ib_event_type event);
	void (*work)(struct work_struct *work);
};

struct trap_port {
	struct annex_node node;
	struct list_head device_node;
	struct ib_device *ibdev;
	u32 number;
	const struct trap_source *source;
	struct ib_event_handler event_handler;
	/* All ports share one workqueue. The source queues its work there. */
	struct workqueue_struct *wq;
	struct delayed_work work;
	/* Woken when a topic's state changes. */
	wait_queue_head_t state_wait;

	/* Covers the source's start and stop, and the next one. */
	struct mutex control;
	unsigned long nr_subscriptions;

	/* Covers the rest, with all topics, subscriptions and readers. */
	struct mutex lock;
	/* Set under both locks. ibdev is not to be used after that. */
	bool gone;
	struct xarray topics;
	struct list_head readers;
	u64 serial;
	void *source_data;
};

struct trap_topic {
	u16 trap;
	struct list_head subscriptions;
	enum ib_utrap_state state;
	/* The SA may have the record, so it outlives its last subscription. */
	bool at_sa;
	bool in_sa_table;
	/* An attempt has ended, one way or another. */
	bool tried;
	bool was_refused;
	unsigned long last_change;
};

struct trap_reader {
	struct trap_port *port;
	struct list_head node;
	struct list_head subscriptions;
	struct annex_account *account;
	struct annex_queue queue;
	bool opener_privileged;
	/* Of the last event that it got. */
	u64 serial;
};

struct trap_subscription {
	struct list_head topic_node;
	struct list_head reader_node;
	struct trap_reader *reader;
	struct trap_topic *topic;
	u16 trap;
	bool match_gid;
	union ib_gid gid;
};

/* One for all the readers that it is queued to. */
struct trap_event {
	struct kref ref;
	struct ib_utrap_record record;
};

static inline bool trap_is_wanted(struct trap_topic *topic)
{
	return !list_empty(&topic->subscriptions);
}

static inline bool trap_is_about_a_gid(u32 trap)
{
	return trap >= IB_UTRAP_GID_IN_SERVICE && trap <= IB_UTRAP_GROUP_DELETED;
}

static inline struct ib_utrap_notice *trap_notice(struct trap_event *event)
{
	return (struct ib_utrap_notice *)(event->record.mad + IB_UTRAP_NOTICE_OFFSET);
}

static inline struct trap_port *trap_port_of_work(struct work_struct *work)
{
	return container_of(to_delayed_work(work), struct trap_port, work);
}

extern const struct file_operations annex_trap_fops;
extern const struct annex_queue_ops annex_trap_queue_ops;
extern const struct trap_source annex_trap_sa_source;
extern const struct trap_source annex_trap_local_source;
extern struct notifier_block annex_trap_netdev_notifier;

/* subscription.c */
int annex_trap_subscribe(struct trap_reader *reader, const struct ib_utrap_subscription *what);
int annex_trap_unsubscribe(struct trap_reader *reader, const struct ib_utrap_subscription *what);
void annex_trap_unsubscribe_all(struct trap_reader *reader);
int annex_trap_state(struct trap_reader *reader, const struct ib_utrap_subscription *what,
		     bool wait);

/* topic.c */
struct trap_topic *annex_trap_get_topic(struct trap_port *port, u16 trap);
void annex_trap_drop_topic(struct trap_port *port, struct trap_topic *topic);
bool annex_trap_has_wanted(struct trap_port *port, enum ib_utrap_state state);

/* deliver.c */
struct trap_event *annex_trap_event_create(enum ib_utrap_kind kind);
void annex_trap_event_put(struct trap_event *event);
void annex_trap_deliver(struct trap_port *port, struct trap_event *event);
void annex_trap_announce_gap(struct trap_port *port);

#endif
