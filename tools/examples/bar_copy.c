// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Copies a file into a PCI BAR with one RDMA WRITE.
 *
 *   bar_copy serve ADDRESS /sys/bus/pci/devices/0000:00:10.0/resource2 [stock]
 *   bar_copy send ADDRESS FILE
 *   bar_copy read BAR LENGTH      prints the BAR's first bytes, as the CPU sees them
 *
 * Only the line with ibx_reg_mr() is special. "stock" calls ibv_reg_mr() there.
 *
 *   cc bar_copy.c $(pkg-config --cflags --libs libibannex librdmacm)
 */
#include <endian.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <infiniband/annex.h>
#include <rdma/rdma_verbs.h>

#define PORT "18515"
/* The most that any device takes in one region and one message. */
#define MAX_SIZE (1 << 30)

/* Sent with the accept, in network byte order. */
struct target {
	uint64_t addr;
	uint32_t rkey;
	uint32_t size;
};

static void *map_file(const char *path, int writable, size_t *size)
{
	int fd = open(path, writable ? O_RDWR : O_RDONLY);
	struct stat status;
	void *memory;

	if (fd < 0 || fstat(fd, &status))
		err(1, "%s", path);
	if (!writable && (!status.st_size || status.st_size > MAX_SIZE))
		errx(1, "%s is empty, or larger than 1 GiB", path);

	*size = status.st_size < MAX_SIZE ? status.st_size : MAX_SIZE;
	memory = mmap(NULL, *size, PROT_READ | PROT_WRITE, writable ? MAP_SHARED : MAP_PRIVATE, fd,
		      0);
	if (memory == MAP_FAILED)
		err(1, "mmap %s", path);
	return memory;
}

static struct rdma_cm_id *create_endpoint(const char *address, int flags)
{
	struct rdma_addrinfo hints = { .ai_flags = flags, .ai_port_space = RDMA_PS_TCP }, *info;
	struct ibv_qp_init_attr attr = { .cap = { 2, 1, 1, 1, 0 }, .sq_sig_all = 1 };
	struct rdma_cm_id *id;

	if (rdma_getaddrinfo(address, PORT, &hints, &info))
		errx(1, "cannot resolve %s", address);
	if (rdma_create_ep(&id, info, NULL, &attr))
		err(1, "%s", address);
	if (!id->pd)
		errx(1, "%s is not the address of one RDMA device", address);
	rdma_freeaddrinfo(info);
	return id;
}

static void await(int (*get_completion)(struct rdma_cm_id *, struct ibv_wc *),
		  struct rdma_cm_id *id)
{
	struct ibv_wc wc;

	if (get_completion(id, &wc) != 1)
		err(1, "waiting for a completion");
	if (wc.status)
		errx(1, "transfer failed: %s", ibv_wc_status_str(wc.status));
}

static int serve(const char *address, const char *path, int stock)
{
	const int access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE;
	struct rdma_cm_id *listener = create_endpoint(address, RAI_PASSIVE), *id;
	struct target target;
	struct rdma_conn_param param = { .private_data = &target,
					 .private_data_len = sizeof(target) };
	size_t size;
	void *bar = map_file(path, 1, &size);
	struct ibv_mr *mr, *done_mr;
	char done;

	if (stock)
		mr = ibv_reg_mr(listener->pd, bar, size, access);
	else
		mr = ibx_reg_mr(listener->pd, bar, size, access);
	if (!mr && stock)
		err(1, "ibv_reg_mr");
	if (!mr)
		errx(1, "ibx_reg_mr: %s", ibx_last_error());

	target = (struct target){ htobe64((uintptr_t)bar), htobe32(mr->rkey), htobe32(size) };
	if (rdma_listen(listener, 1))
		err(1, "listen");
	printf("registered %zu bytes of the BAR on %s\n", size, listener->verbs->device->name);
	fflush(stdout);

	/* A one-byte message follows the write, to say that it has landed. */
	done_mr = ibv_reg_mr(listener->pd, &done, 1, IBV_ACCESS_LOCAL_WRITE);
	if (!done_mr || rdma_get_request(listener, &id) ||
	    rdma_post_recv(id, NULL, &done, 1, done_mr) || rdma_accept(id, &param))
		err(1, "accept");
	await(rdma_get_recv_comp, id);

	rdma_disconnect(id);
	rdma_destroy_ep(id);
	return ibx_dereg_mr(mr) != 0;
}

static int send_file(const char *address, const char *path)
{
	struct rdma_cm_id *id = create_endpoint(address, 0);
	struct rdma_cm_event *event;
	struct target target;
	size_t size;
	void *data = map_file(path, 0, &size);
	struct ibv_mr *mr = ibx_reg_mr(id->pd, data, size, 0);

	if (!mr)
		errx(1, "ibx_reg_mr: %s", ibx_last_error());
	if (rdma_connect(id, NULL))
		err(1, "connect to %s", address);
	if (id->event->param.conn.private_data_len < sizeof(target))
		errx(1, "%s is not a bar_copy server", address);
	/* siw replies before it starts to read, and what it is sent in between lies unread. */
	if (id->verbs->device->transport_type == IBV_TRANSPORT_IWARP)
		usleep(250000);

	memcpy(&target, id->event->param.conn.private_data, sizeof(target));
	if (size > be32toh(target.size))
		errx(1, "%s is larger than the BAR", path);
	if (rdma_post_write(id, NULL, data, size, mr, 0, be64toh(target.addr),
			    be32toh(target.rkey)) ||
	    rdma_post_send(id, NULL, data, 1, mr, 0))
		err(1, "post");
	await(rdma_get_send_comp, id);

	/* The server hangs up once it has everything. */
	if (rdma_get_cm_event(id->channel, &event))
		err(1, "waiting for the server");
	printf("wrote %zu bytes\n", size);
	return ibx_dereg_mr(mr) != 0;
}

/* A BAR's file can only be mapped, so cat and dd cannot do this. */
static int print_bar(const char *path, const char *length)
{
	char *end;
	size_t size, wanted = strtoul(length, &end, 0);
	const char *bar = map_file(path, 1, &size);

	if (*end || end == length || wanted > size)
		errx(2, "%s is not a length from 0 to %zu", length, size);
	for (size_t i = 0; i < wanted; i++)
		putchar(bar[i]);
	return fflush(stdout) != 0;
}

int main(int argc, char **argv)
{
	if (argc == 4 && !strcmp(argv[1], "send"))
		return send_file(argv[2], argv[3]);
	if (argc == 4 && !strcmp(argv[1], "read"))
		return print_bar(argv[2], argv[3]);
	if ((argc == 4 || (argc == 5 && !strcmp(argv[4], "stock"))) && !strcmp(argv[1], "serve"))
		return serve(argv[2], argv[3], argc == 5);
	errx(2, "usage: bar_copy serve ADDRESS BAR [stock] | send ADDRESS FILE | read BAR LENGTH");
}
