// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "context.h"

/* Both covered by the library's lock. */
static struct context_state *all;
static int cm_epoll = -1;

int context_watch(struct context_state *state, int operation, int fd, uint32_t source)
{
	struct epoll_event interest = { .events = EPOLLIN, .data.u32 = source };

	return epoll_ctl(state->epoll, operation, fd, &interest);
}

/* Over the ucm descriptors of all contexts. */
int context_cm_epoll(void)
{
	if (cm_epoll < 0)
		cm_epoll = epoll_create1(EPOLL_CLOEXEC);
	return cm_epoll;
}

/* Returns its ucm descriptor, whose last close disconnects every peer: too slow for the lock. */
static int destroy(struct context_state **link)
{
	struct context_state *state = *link;
	int cm_fd = state->cm_fd;

	*link = state->next;
	for (size_t i = 0; i < NR_PORTS; i++)
		close_quietly(state->ports[i].fd);
	/* A copy of the descriptor would keep it in the set. */
	if (cm_fd >= 0)
		epoll_ctl(cm_epoll, EPOLL_CTL_DEL, cm_fd, NULL);
	close(state->epoll);
	free(state);
	return cm_fd;
}

/*
 * After a plain ibv_close_device(), a new context may have the same address
 * and descriptors. epoll knows files, and so tells them apart.
 */
static bool is_stale(struct context_state *state, int async_fd)
{
	return context_watch(state, EPOLL_CTL_MOD, async_fd, ASYNC_SOURCE);
}

static struct context_state *create(struct ibv_context *context)
{
	struct context_state *state = calloc(1, sizeof(*state));

	if (!state)
		return NULL;

	state->epoll = epoll_create1(EPOLL_CLOEXEC);
	if (state->epoll < 0 ||
	    context_watch(state, EPOLL_CTL_ADD, context->async_fd, ASYNC_SOURCE)) {
		if (state->epoll >= 0)
			close(state->epoll);
		free(state);
		return NULL;
	}
	state->context = context;
	state->async_fd = context->async_fd;
	state->cm_fd = -1;
	pthread_mutex_init(&state->registration, NULL);
	pthread_mutex_init(&state->reading, NULL);
	for (size_t i = 0; i < NR_PORTS; i++)
		state->ports[i].fd = -1;
	state->next = all;
	all = state;
	return state;
}

static struct context_state **link_to(struct ibv_context *context)
{
	struct context_state **link = &all;

	while (*link && (*link)->context != context)
		link = &(*link)->next;
	return link;
}

struct context_state *context_state(struct ibv_context *context)
{
	struct context_state **link, *state;
	int cm_fd = -1;

	if (!context)
		return fail_null(EINVAL);

	library_lock();
	link = link_to(context);
	state = *link;
	if (state && is_stale(state, context->async_fd)) {
		cm_fd = destroy(link);
		state = NULL;
	}
	state = state ?: create(context);
	library_unlock();
	close_quietly(cm_fd);
	return state;
}

static struct context_state **link_to_cm_fd(int fd)
{
	struct context_state **link = &all;

	while (*link && (*link)->cm_fd != fd)
		link = &(*link)->next;
	return link;
}

struct ibv_context *context_with_cm_fd(int fd)
{
	struct context_state *state = *link_to_cm_fd(fd);

	return state ? state->context : NULL;
}

bool context_end_if_closed(int cm_fd)
{
	struct context_state **link;
	bool closed;

	library_lock();
	link = link_to_cm_fd(cm_fd);
	closed = *link && is_stale(*link, (*link)->async_fd);
	if (closed)
		destroy(link);
	library_unlock();
	if (closed)
		close(cm_fd);
	return closed;
}

void contexts_forget_in_child(void)
{
	/* First, since the set is still the parent's too. */
	if (cm_epoll >= 0)
		close(cm_epoll);
	cm_epoll = -1;
	while (all)
		close_quietly(destroy(&all));
}

int ibx_close_device(struct ibv_context *context)
{
	struct context_state **link;
	int cm_fd = -1;

	if (!context)
		return fail(EINVAL);

	library_lock();
	link = link_to(context);
	if (*link)
		cm_fd = destroy(link);
	library_unlock();
	close_quietly(cm_fd);
	return ibv_close_device(context);
}
