// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include <rdma/ib_utrap.h>

#include "fuzz.h"

void play_traps(struct fuzzer *fuzzer)
{
	struct ib_utrap_subscription subscription = {
		.flags = below(fuzzer, 8) ? IB_UTRAP_NO_WAIT | below(fuzzer, 2) : 0,
		.trap = IB_UTRAP_GID_IN_SERVICE + below(fuzzer, 4),
	};
	struct ib_utrap_query_port query = {};
	struct ib_utrap_record record;
	char path[64];
	int fd;

	snprintf(path, sizeof(path), IB_UTRAP_NODE_PREFIX "%u", below(fuzzer, 8));
	fd = open(path, O_RDWR | O_NONBLOCK);
	if (fd < 0)
		return;
	ATTEMPT(fuzzer, fd, IB_UTRAP_QUERY_PORT, &query);
	ATTEMPT(fuzzer, fd, IB_UTRAP_SUBSCRIBE, &subscription);
	subscription.flags &= ~IB_UTRAP_NO_WAIT;
	ATTEMPT(fuzzer, fd, IB_UTRAP_QUERY_SUBSCRIPTION, &subscription);
	attempt_read(fuzzer, fd, &record, sizeof(record), 0);
	if (below(fuzzer, 2))
		ATTEMPT(fuzzer, fd, IB_UTRAP_UNSUBSCRIBE, &subscription);
	close(fd);
}
