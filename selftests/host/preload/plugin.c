// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Uses the stand-in VERBS, and prints what it sees of the process. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "verbs.h"

#define CHECK(condition) ((condition) ? (void)0 : (void)(puts("failed: " #condition), exit(1)))

static bool is_preloads(void *function)
{
	Dl_info info;

	return dladdr(function, &info) && strstr(info.dli_fname, "libibannex-preload");
}

static int count_taken_over(void)
{
	static typeof(&ibv_dereg_mr) volatile in_data = ibv_dereg_mr;
	void *verbs = dlopen(VERBS, RTLD_NOW | RTLD_NOLOAD);

	CHECK(verbs);
	return is_preloads(in_data) + is_preloads(ibv_reg_mr) +
	       is_preloads(dlsym(verbs, "ibv_dereg_mr")) +
	       is_preloads(dlvsym(verbs, "ibv_reg_mr", "IBVERBS_1.1"));
}

/* Returns the start of the first mapping whose line has @text, or NULL. */
static void *find_mapping(const char *text)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	void *start = NULL;
	char line[1024];

	while (!start && fgets(line, sizeof(line), maps))
		if (strstr(line, text))
			start = (void *)strtoul(line, NULL, 16);
	fclose(maps);
	return start;
}

static int lowest_free_descriptor(void)
{
	int fd = open("/dev/null", O_RDONLY);

	close(fd);
	return fd;
}

int plugin_run(void)
{
	/* [vvar] is the I/O memory that every process has. */
	void *io = find_mapping("[vvar]");
	struct ibv_pd *pd = ibv_alloc_pd(NULL);
	int free_descriptor = lowest_free_descriptor();
	struct ibv_mr *mrs[] = {
		ibv_reg_mr(pd, &pd, 8, 0),
		ibv_reg_mr(pd, &pd, 8, IBV_ACCESS_ON_DEMAND),
		ibv_reg_mr(pd, io ? io : &pd, 8, 0),
		ibv_reg_buf_mr(pd, NULL, io ? io : &pd, 8, 0),
	};
	uint32_t copy = mrs[0] ? mrs[0]->lkey : 0;

	for (size_t i = 0; i < sizeof(mrs) / sizeof(*mrs); i++)
		CHECK(mrs[i] && mrs[i]->lkey == copy && !ibv_dereg_mr(mrs[i]));
	CHECK(!ibv_reg_mr(pd, NULL, 8, 0) && errno == EFAULT);
	CHECK(!ibv_close_device(pd->context));
	CHECK(!dlerror());
	CHECK(lowest_free_descriptor() == free_descriptor);
	CHECK(!find_mapping("libibannex.so") && !find_mapping("librdmacm"));
	printf("copy %u, %d of 4 taken over\n", copy, count_taken_over());
	return 0;
}
