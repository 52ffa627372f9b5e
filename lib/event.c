// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Traps shaped like verbs: for each context, one epoll over its async file and its ports' nodes. */
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "internal.h"

#define ASYNC_SOURCE UINT32_MAX
#define NR_PORTS 256

struct port_events {
	int fd;
	/* Both kinds of registration share the subscriptions to traps 64 and 65. */
	bool gid_registered;
	uint8_t sa_registered;
};

struct context_events {
	struct context_events *next;
	struct ibv_context *context;
	int epoll;
	/* Covers the ports. It is held while a subscription waits for the SA. */
	pthread_mutex_t registration;
	/* Keeps what epoll reports true until it is read. */
	pthread_mutex_t reading;
	struct port_events ports[NR_PORTS];
};

/* Covered by the library's lock. */
static struct context_events *all;

/* Not 0 for the two traps that tell of a port's GID. */
static uint8_t gid_bit(uint32_t trap)
{
	return trap == IBX_TRAP_GID_IN_SERVICE ? 1 : trap == IBX_TRAP_GID_OUT_OF_SERVICE ? 2 : 0;
}

static int watch(struct context_events *events, int operation, int fd, uint32_t source)
{
	struct epoll_event interest = { .events = EPOLLIN, .data.u32 = source };

	return epoll_ctl(events->epoll, operation, fd, &interest);
}

static void destroy(struct context_events **link)
{
	struct context_events *events = *link;

	*link = events->next;
	for (size_t i = 0; i < NR_PORTS; i++)
		if (events->ports[i].fd >= 0)
			close(events->ports[i].fd);
	close(events->epoll);
	free(events);
}

static struct context_events *create(struct ibv_context *context)
{
	struct context_events *events = calloc(1, sizeof(*events));

	if (!events)
		return NULL;

	events->epoll = epoll_create1(EPOLL_CLOEXEC);
	if (events->epoll < 0 || watch(events, EPOLL_CTL_ADD, context->async_fd, ASYNC_SOURCE)) {
		if (events->epoll >= 0)
			close(events->epoll);
		free(events);
		return NULL;
	}
	events->context = context;
	pthread_mutex_init(&events->registration, NULL);
	pthread_mutex_init(&events->reading, NULL);
	for (size_t i = 0; i < NR_PORTS; i++)
		events->ports[i].fd = -1;
	events->next = all;
	all = events;
	return events;
}

static struct context_events **link_to(struct ibv_context *context)
{
	struct context_events **link = &all;

	while (*link && (*link)->context != context)
		link = &(*link)->next;
	return link;
}

static struct context_events *events_of(struct ibv_context *context)
{
	struct context_events **link, *events;

	if (!context)
		return fail_null(EINVAL);

	library_lock();
	link = link_to(context);
	events = *link;
	/*
	 * After a plain ibv_close_device(), a new context may have the same address
	 * and descriptors. epoll knows files, and so tells them apart.
	 */
	if (events && watch(events, EPOLL_CTL_MOD, context->async_fd, ASYNC_SOURCE)) {
		destroy(link);
		events = NULL;
	}
	events = events ?: create(context);
	library_unlock();
	return events;
}

void events_forget_in_child(void)
{
	while (all)
		destroy(&all);
}

int ibx_close_device(struct ibv_context *context)
{
	struct context_events **link;

	if (!context)
		return fail(EINVAL);

	library_lock();
	link = link_to(context);
	if (*link)
		destroy(link);
	library_unlock();
	return ibv_close_device(context);
}

static int open_port(struct context_events *events, uint32_t number)
{
	int fd = ibx_open_traps(events->context->device, number), error;

	if (fd < 0)
		return -1;
	/* Readers find the descriptor as soon as epoll has it. */
	events->ports[number].fd = fd;
	if (!fcntl(fd, F_SETFL, O_NONBLOCK) && !watch(events, EPOLL_CTL_ADD, fd, number))
		return 0;

	error = errno;
	events->ports[number].fd = -1;
	close(fd);
	return fail(error);
}

static int change_port(struct ibv_context *context, uint32_t number, uint32_t trap,
		       int (*change)(struct port_events *port, uint32_t trap))
{
	struct context_events *events = events_of(context);
	int ret;

	if (!events)
		return -1;
	if (number >= NR_PORTS)
		return fail(ENODEV);

	pthread_mutex_lock(&events->registration);
	ret = events->ports[number].fd < 0 ? open_port(events, number) : 0;
	if (!ret)
		ret = change(&events->ports[number], trap);
	pthread_mutex_unlock(&events->registration);
	return ret;
}

static int subscribe_unless(bool subscribed, struct port_events *port, uint32_t trap)
{
	return (subscribed ? ibx_subscription_state : ibx_subscribe)(port->fd, trap, NULL);
}

static int reg_sa(struct port_events *port, uint32_t trap)
{
	int state;

	if (port->sa_registered & gid_bit(trap))
		return fail(EEXIST);
	state = subscribe_unless(gid_bit(trap) && port->gid_registered, port, trap);
	if (state >= 0)
		port->sa_registered |= gid_bit(trap);
	return state;
}

static int unreg_sa(struct port_events *port, uint32_t trap)
{
	if (gid_bit(trap) & ~port->sa_registered)
		return fail(ENOENT);
	port->sa_registered &= ~gid_bit(trap);
	return gid_bit(trap) && port->gid_registered ? 0 : ibx_unsubscribe(port->fd, trap, NULL);
}

static void drop_gid_subscriptions(struct port_events *port)
{
	int saved = errno;

	for (uint32_t trap = IBX_TRAP_GID_IN_SERVICE; gid_bit(trap); trap++)
		if (!(port->sa_registered & gid_bit(trap)))
			ibx_unsubscribe(port->fd, trap, NULL);
	__atomic_store_n(&port->gid_registered, false, __ATOMIC_RELAXED);
	errno = saved;
}

static int reg_gid(struct port_events *port, uint32_t trap)
{
	int overall = IBX_SUBSCRIPTION_ACTIVE;

	if (port->gid_registered)
		return fail(EEXIST);

	__atomic_store_n(&port->gid_registered, true, __ATOMIC_RELAXED);
	for (; gid_bit(trap); trap++) {
		int state = subscribe_unless(port->sa_registered & gid_bit(trap), port, trap);

		if (state < 0) {
			drop_gid_subscriptions(port);
			return -1;
		}
		if (state != IBX_SUBSCRIPTION_ACTIVE)
			overall = state;
	}
	return overall;
}

static int unreg_gid(struct port_events *port, __attribute__((unused)) uint32_t trap)
{
	if (!port->gid_registered)
		return fail(ENOENT);
	drop_gid_subscriptions(port);
	return 0;
}

int ibx_reg_sa_event(struct ibv_context *context, uint32_t port, uint32_t trap)
{
	return change_port(context, port, trap, reg_sa);
}

int ibx_unreg_sa_event(struct ibv_context *context, uint32_t port, uint32_t trap)
{
	return change_port(context, port, trap, unreg_sa);
}

int ibx_reg_gid_event(struct ibv_context *context, uint32_t port)
{
	return change_port(context, port, IBX_TRAP_GID_IN_SERVICE, reg_gid);
}

int ibx_unreg_gid_event(struct ibv_context *context, uint32_t port)
{
	return change_port(context, port, IBX_TRAP_GID_IN_SERVICE, unreg_gid);
}

int ibx_event_fd(struct ibv_context *context)
{
	struct context_events *events = events_of(context);

	return events ? events->epoll : -1;
}

static int take_ready(struct context_events *events, struct ibx_event *event)
{
	struct port_events *port;
	struct epoll_event ready;

	if (epoll_wait(events->epoll, &ready, 1, 0) != 1)
		return fail(EAGAIN);

	*event = (struct ibx_event){ .type = IBX_EVENT_ASYNC };
	if (ready.data.u32 == ASYNC_SOURCE)
		return ibv_get_async_event(events->context, &event->async);

	event->port = ready.data.u32;
	port = &events->ports[event->port];
	if (ibx_read_notice(port->fd, &event->notice)) {
		/* Said once, so that the device's own last events get through. */
		if (errno == ENODEV)
			watch(events, EPOLL_CTL_DEL, port->fd, 0);
		return -1;
	}
	event->type = gid_bit(event->notice.trap) &&
				      __atomic_load_n(&port->gid_registered, __ATOMIC_RELAXED) ?
			      IBX_EVENT_GID :
			      IBX_EVENT_SA;
	return 0;
}

int ibx_get_event(struct ibv_context *context, struct ibx_event *event)
{
	struct context_events *events = event ? events_of(context) : fail_null(EINVAL);

	while (events) {
		struct pollfd waiting = { .fd = events->epoll, .events = POLLIN };
		int ret;

		pthread_mutex_lock(&events->reading);
		ret = take_ready(events, event);
		pthread_mutex_unlock(&events->reading);
		if (!ret || errno != EAGAIN || fcntl(events->epoll, F_GETFL) & O_NONBLOCK)
			return ret;
		if (poll(&waiting, 1, -1) < 0)
			break;
	}
	return -1;
}

void ibx_ack_event(struct ibx_event *event)
{
	if (event && event->type == IBX_EVENT_ASYNC)
		ibv_ack_async_event(&event->async);
}
