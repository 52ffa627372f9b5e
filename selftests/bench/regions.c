// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "selftests/bench/measure.h"
#include "selftests/bench/regions.h"

#define ACCESS (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ)

struct ibv_pd *current_pd;

char *map_bar_file(const char *path, size_t size)
{
	int fd = open(path, O_RDWR);
	char *addr = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	MUST(addr != MAP_FAILED);
	close(fd);
	return addr;
}

/* Resident, in base pages. */
char *map_ram(size_t size)
{
	char *addr = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	MUST(addr != MAP_FAILED);
	madvise(addr, size, MADV_NOHUGEPAGE);
	return memset(addr, 1, size);
}

struct ibv_mr *reg(void *addr, size_t size)
{
	struct ibv_mr *mr = ibx_reg_mr(current_pd, addr, size, ACCESS);

	MUST(mr);
	return mr;
}

struct ibv_mr *reg_stock(void *addr, size_t size)
{
	struct ibv_mr *mr = ibv_reg_mr(current_pd, addr, size, ACCESS);

	MUST(mr);
	return mr;
}

/* A new PD, once no pages are left for the BAR: siw keeps them while their PD lives. */
void start_afresh(struct ibv_context *context)
{
	char count[16] = {};

	MUST(!current_pd || !ibv_dealloc_pd(current_pd));
	for (int tries = 0; strcmp(count, "1\n"); tries++) {
		int fd = open("/sys/module/ib_annex/refcnt", O_RDONLY);

		memset(count, 0, sizeof(count));
		MUST(tries < 600 && read(fd, count, sizeof(count) - 1) > 0);
		close(fd);
		usleep(100000);
	}
	current_pd = ibv_alloc_pd(context);
	MUST(current_pd);
}
