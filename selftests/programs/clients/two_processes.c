// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * libfabric|ucx BAR INPUT OUTPUT [mprotect]
 *
 * The owner registers the BAR, once. Its child, the peer, writes INPUT there in two halves
 * and reads it all back. With "mprotect", the owner makes the BAR read-only and then writable
 * again between the halves. The two take turns, by messages on a socket.
 */
#include <err.h>
#include <poll.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "files.h"
#include "transport.h"

static void end_turn(int sock)
{
	if (send(sock, "", 1, MSG_NOSIGNAL) != 1)
		errx(1, "the other process has gone");
}

static void await_turn(int sock)
{
	struct pollfd message = { .fd = sock, .events = POLLIN };
	char byte;

	while (poll(&message, 1, 1) <= 0)
		transport_progress();
	if (read(sock, &byte, 1) != 1)
		errx(1, "the other process has gone");
}

static void be_owner(int sock, void *bar, size_t size, bool protect)
{
	struct target target = {};

	transport_open();
	transport_expose(bar, size, &target);
	if (send(sock, &target, sizeof(target), MSG_NOSIGNAL) != sizeof(target))
		errx(1, "the other process has gone");

	await_turn(sock);
	if (protect) {
		if (mprotect(bar, size, PROT_READ) || mprotect(bar, size, PROT_READ | PROT_WRITE))
			err(1, "mprotect");
	}
	end_turn(sock);

	await_turn(sock);
	transport_close();
}

static void be_peer(int sock, char *input, char *output, size_t size)
{
	size_t half = size / 2;
	struct target target;

	transport_open();
	if (read(sock, &target, sizeof(target)) != sizeof(target))
		errx(1, "the other process has gone");
	transport_connect(&target);

	transport_write(input, target.start, half);
	end_turn(sock);
	await_turn(sock);
	transport_write(input + half, target.start + half, size - half);
	transport_read(output, target.start, size);

	transport_close();
	end_turn(sock);
}

int main(int argc, char **argv)
{
	bool protect = argc == 5 && !strcmp(argv[4], "mprotect");
	int socks[2], status;
	size_t size;
	pid_t peer;

	if (argc != 4 && !protect)
		errx(2, "arguments: BAR INPUT OUTPUT [mprotect]");
	size = file_size(argv[2]);
	if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, socks))
		err(1, "socketpair");

	peer = fork();
	if (peer < 0)
		err(1, "fork");
	if (!peer) {
		close(socks[0]);
		be_peer(socks[1], map_file(argv[2], size), map_file(argv[3], size), size);
		return 0;
	}

	close(socks[1]);
	be_owner(socks[0], map_file(argv[1], size), size, protect);
	if (waitpid(peer, &status, 0) != peer || status)
		errx(1, "the peer failed");
	return 0;
}
