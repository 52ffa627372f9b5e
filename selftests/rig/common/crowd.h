/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Many endpoints in a process of their own, each of which takes what it is sent. */
#ifndef TESTS_CROWD_H
#define TESTS_CROWD_H

#include <stdatomic.h>

#include "selftests/rig/common/channel.h"

struct crowd {
	int pid, size;
	atomic_int nr_ready, nr_received;
	struct sockaddr_storage addresses[];
};

uint32_t crowd_setup_timeout_ms(void);
struct crowd *crowd_gather(const char *device, const char *address, int size,
			   uint32_t keepalive_ms);
/* Sends to all at once, and runs @hub until each send has completed or been flushed. */
void crowd_greet(struct crowd *crowd, struct node *hub);
void crowd_disperse(struct crowd *crowd);

#endif
