// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <err.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "files.h"

size_t file_size(const char *path)
{
	struct stat status;

	if (stat(path, &status))
		err(1, "%s", path);
	return status.st_size;
}

/* Maps the start of a file or a BAR, shared and writable, for the life of the process. */
void *map_file(const char *path, size_t size)
{
	int fd = open(path, O_RDWR);
	void *memory;

	if (fd < 0)
		err(1, "%s", path);
	memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (memory == MAP_FAILED)
		err(1, "mmap %s", path);
	close(fd);
	return memory;
}
