// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * plugin-host local|lazy|global|deepbind PLUGIN...
 * Loads each plug-in in that way, and calls its plugin_run(). It has no RDMA library itself.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

static int flags_for(const char *way)
{
	if (!strcmp(way, "lazy"))
		return RTLD_LAZY;
	if (!strcmp(way, "global"))
		return RTLD_NOW | RTLD_GLOBAL;
	if (!strcmp(way, "deepbind"))
		return RTLD_NOW | RTLD_DEEPBIND;
	return RTLD_NOW;
}

int main(int argc, char **argv)
{
	for (int i = 2; i < argc; i++) {
		void *plugin = dlopen(argv[i], flags_for(argv[1]));
		int (*run)(void) = plugin ? dlsym(plugin, "plugin_run") : NULL;

		if (!run) {
			fprintf(stderr, "%s\n", dlerror());
			return 2;
		}
		if (run())
			return 1;
	}
	return 0;
}
