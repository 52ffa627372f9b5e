// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A port's table of topics. */
#include <linux/slab.h>

#include "trap/port.h"

/*
 * Finds or creates the topic for @trap, or returns NULL if memory is short. The
 * caller holds port->lock. The topic stays until the source drops it.
 */
struct trap_topic *annex_trap_get_topic(struct trap_port *port, u16 trap)
{
	struct trap_topic *topic = xa_load(&port->topics, trap);

	if (topic)
		return topic;

	topic = kzalloc(sizeof(*topic), GFP_KERNEL);
	if (!topic)
		return NULL;
	topic->trap = trap;
	INIT_LIST_HEAD(&topic->subscriptions);
	if (!xa_insert(&port->topics, trap, topic, GFP_KERNEL))
		return topic;
	kfree(topic);
	return NULL;
}

/*
 * Frees a topic that has no subscription. The source calls this, under
 * port->lock, once it is done with the topic.
 */
void annex_trap_drop_topic(struct trap_port *port, struct trap_topic *topic)
{
	lockdep_assert_held(&port->lock);
	xa_erase(&port->topics, topic->trap);
	kfree(topic);
}

/* Returns whether a topic that has subscriptions is in @state. The caller holds port->lock. */
bool annex_trap_has_wanted(struct trap_port *port, enum ib_utrap_state state)
{
	struct trap_topic *topic;
	unsigned long trap;

	xa_for_each(&port->topics, trap, topic)
		if (trap_is_wanted(topic) && topic->state == state)
			return true;
	return false;
}
