// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Keeps the SA's records equal to the port's topics. Callers only change the
 * topics; a worker makes the requests, so nobody else ever waits for the SM.
 *
 * An SM that restarts forgets its records, and may raise no port event. So the
 * worker also lists them from time to time. Every delay has jitter, since all
 * the hosts of a fabric see the same SM come and go.
 */
#include <linux/moduleparam.h>
#include <linux/random.h>
#include <linux/slab.h>

#include "trap/sa.h"

#define FIRST_BACKOFF HZ
/* Bounds the requests that a caller can cause by subscribing and leaving. */
#define UNSUBSCRIBE_DELAY (HZ / 4)

static unsigned int check_seconds = 60;
module_param_named(trap_check_seconds, check_seconds, uint, 0644);
MODULE_PARM_DESC(
	trap_check_seconds,
	"Longest time between checks that the SA still has our subscriptions (default 60)");

static unsigned int spread_ms = 2000;
module_param_named(trap_spread_ms, spread_ms, uint, 0644);
MODULE_PARM_DESC(trap_spread_ms,
		 "Longest random delay before subscribing again after a port event (default 2000)");

static unsigned long check_interval(void)
{
	return (unsigned long)clamp(READ_ONCE(check_seconds), 1U, 86400U) * HZ;
}

static unsigned long random_below(unsigned long limit)
{
	if (!limit)
		return 0;
	return get_random_u32() % limit;
}

static unsigned long jittered(unsigned long longest)
{
	return longest - random_below(longest / 2);
}

static void run_after(struct trap_port *port, unsigned long delay)
{
	struct trap_sa *sa = port->source_data;

	lockdep_assert_held(&port->lock);
	if (port->gone)
		return;
	sa->work_due = jiffies + delay;
	mod_delayed_work(port->wq, &port->work, delay);
}

/* Never puts off work that is due sooner. */
static void run_within(struct trap_port *port, unsigned long delay)
{
	struct trap_sa *sa = port->source_data;

	if (!delayed_work_pending(&port->work) || time_after(sa->work_due, jiffies + delay))
		run_after(port, delay);
}

static void close_gap_if_settled(struct trap_sa *sa)
{
	if (sa->gap && !annex_trap_has_wanted(sa->port, IB_UTRAP_PENDING)) {
		annex_trap_announce_gap(sa->port);
		sa->gap = false;
	}
}

static void sa_topic_changed(struct trap_port *port, struct trap_topic *topic)
{
	struct trap_sa *sa = port->source_data;

	topic->last_change = jiffies;
	/* An SA that is in trouble hears from us only when the back-off says. */
	if (sa->backoff) {
		topic->tried = true;
		if (trap_is_wanted(topic) && topic->state == IB_UTRAP_PENDING)
			open_gap(sa);
		return;
	}
	if (!trap_is_wanted(topic))
		run_within(port, UNSUBSCRIBE_DELAY);
	else if (topic->state == IB_UTRAP_PENDING)
		run_after(port, 0);
}

static void sa_port_event(struct trap_port *port, enum ib_event_type event)
{
	struct trap_sa *sa = port->source_data;
	struct trap_topic *topic;
	unsigned long trap;

	if (event == IB_EVENT_GID_CHANGE)
		return;

	mutex_lock(&port->lock);
	sa->generation++;
	/* It may be another SM now. */
	sa->list_is_blind = false;
	sa->backoff = 0;
	xa_for_each(&port->topics, trap, topic) {
		topic->state = IB_UTRAP_PENDING;
		if (trap_is_wanted(topic))
			open_gap(sa);
	}
	if (!xa_empty(&port->topics))
		run_after(port, random_below(msecs_to_jiffies(READ_ONCE(spread_ms))));
	mutex_unlock(&port->lock);
}

/* Only the worker drops topics, so one stays valid while the lock is released. */
static int request_unlocked(struct trap_sa *sa, struct trap_topic *topic, bool subscribe)
{
	u32 generation = sa->generation;
	int ret;

	topic->state = IB_UTRAP_PENDING;
	/* Whoever subscribes during a withdrawal has a new answer to wait for. */
	if (!subscribe)
		topic->tried = false;
	mutex_unlock(&sa->port->lock);
	ret = annex_sa_set_record(sa, topic->trap, subscribe);
	mutex_lock(&sa->port->lock);
	if (ret || !subscribe)
		sa->record_epoch++;
	if (generation != sa->generation)
		return -ESTALE;
	return ret;
}

static int establish(struct trap_sa *sa, struct trap_topic *topic)
{
	bool was_at_sa = topic->at_sa;
	int ret;

	topic->at_sa = true;
	ret = request_unlocked(sa, topic, true);
	/* Only a request that got no answer leaves it in doubt. */
	if (ret && ret != -ETIMEDOUT && ret != -ESTALE)
		topic->at_sa = was_at_sa;

	if (!ret || ret == -ECONNREFUSED) {
		if (!ret && topic->was_refused)
			open_gap(sa);
		topic->was_refused = ret == -ECONNREFUSED;
		topic->state = ret ? IB_UTRAP_REFUSED : IB_UTRAP_ACTIVE;
		topic->tried = true;
		close_gap_if_settled(sa);
		wake_up_all(&sa->port->state_wait);
		return 0;
	}
	return ret;
}

static int withdraw(struct trap_sa *sa, struct trap_topic *topic)
{
	int ret;

	if (!sa->port->gone && jiffies - topic->last_change < UNSUBSCRIBE_DELAY) {
		run_within(sa->port, UNSUBSCRIBE_DELAY);
		return 0;
	}

	if (topic->at_sa) {
		ret = request_unlocked(sa, topic, false);
		/* A refusal means that the record is not there, perhaps since our first try. */
		if (ret && ret != -ECONNREFUSED)
			return ret;
	}

	topic->at_sa = false;
	if (!trap_is_wanted(topic))
		annex_trap_drop_topic(sa->port, topic);
	return 0;
}

/* Stops at the first request that the SA does not answer. */
static int reconcile(struct trap_sa *sa)
{
	struct trap_topic *topic;
	unsigned long trap;
	int ret = 0;

	xa_for_each(&sa->port->topics, trap, topic) {
		if (!trap_is_wanted(topic))
			ret = withdraw(sa, topic);
		else if (topic->state == IB_UTRAP_PENDING)
			ret = establish(sa, topic);
		if (ret)
			break;
	}
	return ret;
}

static void mark_listed(struct trap_sa *sa, u16 trap)
{
	struct trap_topic *topic = xa_load(&sa->port->topics, trap);

	if (topic)
		topic->in_sa_table = true;
}

/* Sets each topic's in_sa_table, and returns the query's result. It drops the lock. */
static int list_records(struct trap_sa *sa)
{
	struct trap_port *port = sa->port;
	struct trap_topic *topic;
	unsigned long trap;
	int ret;

	xa_for_each(&port->topics, trap, topic)
		topic->in_sa_table = false;
	mutex_unlock(&port->lock);
	ret = annex_sa_list_records(sa, mark_listed);
	mutex_lock(&port->lock);

	xa_for_each(&port->topics, trap, topic)
		if (topic->in_sa_table)
			sa->list_is_blind = false;
	return ret;
}

/* What the SA does not list is asked for again. */
static void check_records(struct trap_sa *sa)
{
	int ret = list_records(sa);
	/* An SA that lacks the query, or keeps its records from us, has shown no gap. */
	bool shows_gap = ret != -EOPNOTSUPP && ret != -ECONNREFUSED && !sa->list_is_blind;
	struct trap_topic *topic;
	unsigned long trap;

	xa_for_each(&sa->port->topics, trap, topic) {
		if (topic->in_sa_table)
			continue;
		if (topic->state == IB_UTRAP_ACTIVE && shows_gap) {
			open_gap(sa);
			sa->list_in_doubt = true;
		}
		topic->state = IB_UTRAP_PENDING;
	}
}

/*
 * An SM that distrusts us may drop the query or answer it with nothing, and then each check
 * would look like a restart. Only now, when the SA must have our records, can we tell.
 */
static void test_list_if_in_doubt(struct trap_sa *sa)
{
	if (!sa->list_in_doubt || !annex_trap_has_wanted(sa->port, IB_UTRAP_ACTIVE))
		return;
	sa->list_in_doubt = false;
	sa->list_is_blind = true;
	list_records(sa);
}

static void back_off(struct trap_sa *sa)
{
	struct trap_topic *topic;
	unsigned long trap;

	xa_for_each(&sa->port->topics, trap, topic)
		topic->tried = true;
	wake_up_all(&sa->port->state_wait);

	if (annex_trap_has_wanted(sa->port, IB_UTRAP_PENDING))
		open_gap(sa);
	sa->backoff = clamp(sa->backoff * 2, (unsigned long)FIRST_BACKOFF, check_interval());
	run_after(sa->port, jittered(sa->backoff));
}

static void finish_round(struct trap_sa *sa)
{
	bool was_backing_off = sa->backoff;

	sa->backoff = 0;
	close_gap_if_settled(sa);

	/* Topics that changed during a back-off asked for no round of their own. */
	if (was_backing_off || annex_trap_has_wanted(sa->port, IB_UTRAP_PENDING))
		run_within(sa->port, UNSUBSCRIBE_DELAY);
	else if (!xa_empty(&sa->port->topics))
		run_within(sa->port, max_t(long, sa->next_check - jiffies, 0));
}

/* The interval runs only while the SA has answered for something. */
static void check_if_due(struct trap_sa *sa)
{
	if (annex_trap_has_wanted(sa->port, IB_UTRAP_ACTIVE) ||
	    annex_trap_has_wanted(sa->port, IB_UTRAP_REFUSED)) {
		/* The upper bound follows a change of the parameter. */
		if (time_in_range(sa->next_check, jiffies + 1, jiffies + check_interval()))
			return;
		check_records(sa);
	}
	sa->next_check = jiffies + jittered(check_interval());
}

static void sa_work(struct work_struct *work)
{
	struct trap_port *port = trap_port_of_work(work);
	struct trap_sa *sa = port->source_data;
	int ret;

	mutex_lock(&port->lock);
	check_if_due(sa);

	/* After a port event, the next round is scheduled already. */
	ret = reconcile(sa);
	if (!ret) {
		finish_round(sa);
		test_list_if_in_doubt(sa);
	} else if (ret != -ESTALE) {
		back_off(sa);
	}
	mutex_unlock(&port->lock);
}

static int sa_attach(struct trap_port *port)
{
	struct trap_sa *sa = kzalloc(sizeof(*sa), GFP_KERNEL);
	int ret;

	if (!sa)
		return -ENOMEM;

	sa->port = port;
	sa->next_tid = get_random_u32();
	sa->slot_busy_until = jiffies;
	port->source_data = sa;
	ret = annex_sa_open_requester(sa);
	if (ret)
		kfree(sa);
	return ret;
}

/* No topic is wanted any more. One silence from the SA, and the rest are left to it. */
static void sa_detach(struct trap_port *port)
{
	struct trap_sa *sa = port->source_data;
	struct trap_topic *topic;
	unsigned long trap;

	mutex_lock(&port->lock);
	reconcile(sa);
	xa_for_each(&port->topics, trap, topic)
		annex_trap_drop_topic(port, topic);
	mutex_unlock(&port->lock);

	ib_unregister_mad_agent(sa->requester);
	kfree(sa);
}

const struct trap_source annex_trap_sa_source = {
	.kind = IB_UTRAP_SOURCE_SA,
	.attach = sa_attach,
	.detach = sa_detach,
	.start = annex_sa_start_listening,
	.stop = annex_sa_stop_listening,
	.topic_changed = sa_topic_changed,
	.port_event = sa_port_event,
	.work = sa_work,
};
