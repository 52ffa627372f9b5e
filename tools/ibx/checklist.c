// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The steps of a selfcheck, in words or as JSON. */
#include <stdio.h>

#include "ibx.h"

struct checklist checklist_start(const struct invocation *call)
{
	return (struct checklist){ .steps = call->json ? json_object_new_array() : NULL };
}

/* Returns @passed. @detail may be NULL. */
bool checklist_record(struct checklist *list, const char *name, bool passed, const char *detail)
{
	json_object *step;

	list->failed |= !passed;
	if (!list->steps) {
		printf("%-6s %s%s%s\n", passed ? "ok" : "FAILED", name, detail ? ": " : "",
		       detail ?: "");
		return passed;
	}
	step = json_object_new_object();
	json_add_text(step, "name", name);
	json_add_bool(step, "passed", passed);
	json_add_text(step, "detail", detail);
	json_object_array_add(list->steps, step);
	return passed;
}

/* Returns the exit status. */
int checklist_end(struct checklist *list, const char *device)
{
	json_object *top = list->steps ? json_object_new_object() : NULL;

	if (top) {
		json_add_text(top, "device", device);
		json_add_bool(top, "passed", !list->failed);
		json_object_object_add(top, "steps", list->steps);
		json_print(top);
	}
	return list->failed;
}
