/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What the library keeps for a verbs context. */
#ifndef IBX_CONTEXT_H
#define IBX_CONTEXT_H

#include <pthread.h>

#include "core.h"

/* In a context's epoll this marks its async file. A port's node has the port's number. */
#define ASYNC_SOURCE UINT32_MAX
#define NR_PORTS 256

struct port_events {
	int fd;
	/* Both kinds of registration share the subscriptions to traps 64 and 65. */
	bool gid_registered;
	uint8_t sa_registered;
};

struct context_state {
	struct context_state *next;
	struct ibv_context *context;
	int async_fd;
	/* Over the context's async file and its ports' nodes. */
	int epoll;
	/* Covered by the library's lock. */
	int cm_fd;
	/* Covers the ports. It is held while a subscription waits for the SA. */
	pthread_mutex_t registration;
	/* Lets one thread at a time ask epoll and read. */
	pthread_mutex_t reading;
	struct port_events ports[NR_PORTS];
};

struct context_state *context_state(struct ibv_context *context);
int context_watch(struct context_state *state, int operation, int fd, uint32_t source);
bool context_end_if_closed(int cm_fd);
void contexts_forget_in_child(void);
struct ibv_context *context_with_cm_fd(int fd);
int context_cm_epoll(void);

#endif
