/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The source for InfiniBand ports. */
#ifndef ANNEX_TRAP_SA_H
#define ANNEX_TRAP_SA_H

#include <linux/kfifo.h>

#include "trap/port.h"

struct recent_reports;

struct trap_sa {
	struct trap_port *port;
	/* It claims no method, so it can tidy up after the last subscriber. */
	struct ib_mad_agent *requester;
	u32 next_tid;

	/* Covered by port->control. The first two exist while the source is started. */
	struct ib_mad_agent *listener;
	struct recent_reports *recent;
	unsigned long slot_busy_until;

	/* Covers the Reports that wait for their answer. */
	spinlock_t unanswered_lock;
	DECLARE_KFIFO(unanswered, struct ib_mad_recv_wc *, 64);
	struct delayed_work answer_work;

	/* Covered by port->lock. */
	u32 sm_lid;
	/* Counts port events, each of which outdates the answers in flight. */
	u32 generation;
	/* Counts the times that a record may have ceased to be at the SA. */
	u32 record_epoch;
	/* In jiffies; 0 unless the last round of requests failed. */
	unsigned long backoff;
	unsigned long next_check;
	unsigned long work_due;
	/* The last check found records missing, so the list is to be tried once they are back. */
	bool list_in_doubt;
	/* The SA did not list records that it had just accepted, so its list tells nothing. */
	bool list_is_blind;
	/* Readers are owed a record that they may have missed events. */
	bool gap;
	bool gap_announced_early;
};

static inline void open_gap(struct trap_sa *sa)
{
	lockdep_assert_held(&sa->port->lock);
	sa->gap = true;
	sa->gap_announced_early = false;
}

/* request.c */
int annex_sa_open_requester(struct trap_sa *sa);
int annex_sa_set_record(struct trap_sa *sa, u16 trap, bool subscribe);
int annex_sa_list_records(struct trap_sa *sa, void (*found)(struct trap_sa *sa, u16 trap));
void annex_sa_answer_report(struct trap_sa *sa, const struct ib_mad_recv_wc *report);

/* report.c */
int annex_sa_start_listening(struct trap_port *port);
void annex_sa_stop_listening(struct trap_port *port);

/* recent.c */
struct recent_reports *annex_recent_create(void);
bool annex_recent_is_repeat(struct recent_reports *recent, __be64 tid,
			    const struct ib_utrap_notice *notice, bool sent_twice, u32 epoch);

#endif
