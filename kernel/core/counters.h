/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef ANNEX_COUNTERS_H
#define ANNEX_COUNTERS_H

struct attribute_group;

enum annex_counter {
	ANNEX_REGIONS_REGISTERED,
	ANNEX_REGIONS_REVOKED,
	ANNEX_TRAPS_RECEIVED,
	ANNEX_REPORTS_REFUSED,
	ANNEX_CM_EVENTS,
	ANNEX_GROUPS_CREATED,
	ANNEX_EVENTS_LOST,
	ANNEX_LIMITS_REACHED,
	ANNEX_NR_COUNTERS
};

const struct attribute_group *annex_counter_group(void);

void annex_count(enum annex_counter counter);

#endif
