// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* ibx run */
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <infiniband/annex.h>

#include "ibx.h"

/* As env(1) and the shell have them. */
enum {
	EXIT_OWN_FAILURE = 125,
	EXIT_CANNOT_RUN = 126,
	EXIT_NOT_FOUND = 127
};

/* It is installed beside the library that this program was loaded with. */
static int add_preload(void)
{
	const char *others = getenv("LD_PRELOAD");
	char directory[PATH_MAX], *value;
	Dl_info library;

	if (!dladdr(dlsym(RTLD_DEFAULT, "ibx_query"), &library) ||
	    !realpath(library.dli_fname, directory))
		return complain("cannot tell where libibannex is");
	*strrchr(directory, '/') = '\0';
	if (strpbrk(directory, " :"))
		return complain("LD_PRELOAD cannot name a file in %s, which has a space or a colon",
				printable(directory));

	if (asprintf(&value, "%s/libibannex-preload.so", directory) < 0 || access(value, R_OK))
		return complain("no libibannex-preload.so in %s", printable(directory));
	/* Ours goes last: a sanitizer's runtime insists on being first. */
	if ((others && *others && asprintf(&value, "%s:%s", others, value) < 0) ||
	    setenv("LD_PRELOAD", value, 1))
		return complain("%s", strerror(errno));
	return 0;
}

int command_run(const struct invocation *call)
{
	int error;

	if (add_preload() || (call->explain && setenv("IBX_EXPLAIN", "1", 1)))
		return EXIT_OWN_FAILURE;
	/* The command may need only ordinary memory, so this is no reason to stop. */
	if (ibx_revocation_fd() < 0)
		complain_of_node();

	execvp(call->args[0], call->args);
	error = errno;
	complain("cannot run '%s': %s", printable(call->args[0]), strerror(error));
	return error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}
