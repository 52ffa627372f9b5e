// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Takes the SA's Reports: checks them, answers them, and passes on what is new. */
#include <linux/slab.h>
#include <rdma/ib_sa.h>

#include "core/counters.h"
#include "trap/sa.h"

/* The MAD layer logs each attempt to take a method that has an owner. */
#define BUSY_MEMORY HZ

static const struct ib_utrap_notice *notice_of(const struct ib_mad_recv_wc *report)
{
	return (void *)report->recv_buf.mad + IB_UTRAP_NOTICE_OFFSET;
}

/* The MAD layer has matched the class, its version and the method. */
static bool well_formed(const struct ib_mad_recv_wc *report)
{
	const struct ib_mad_hdr *header = &report->recv_buf.mad->mad_hdr;
	const struct ib_utrap_notice *notice = notice_of(report);

	return report->wc->byte_len >= sizeof(struct ib_grh) + sizeof(struct ib_mad) &&
	       report->wc->src_qp == 1 && header->base_version == IB_MGMT_BASE_VERSION &&
	       !header->status && header->attr_id == cpu_to_be16(IB_SA_ATTR_NOTICE) &&
	       notice->generic_and_type & IB_UTRAP_NOTICE_GENERIC &&
	       be16_to_cpu(notice->trap) != IB_UTRAP_ANY;
}

static void describe_sender(struct ib_utrap_record *record, const struct ib_mad_recv_wc *report)
{
	const struct ib_grh *grh = report->recv_buf.grh;
	const struct ib_wc *wc = report->wc;

	record->qpn = cpu_to_be32(wc->src_qp);
	record->lid = ib_lid_be16(wc->slid);
	record->sl = wc->sl;
	record->path_bits = wc->dlid_path_bits;
	record->pkey_index = wc->pkey_index;
	if (!(wc->wc_flags & IB_WC_GRH))
		return;

	record->grh_present = 1;
	record->hop_limit = grh->hop_limit;
	record->traffic_class = be32_to_cpu(grh->version_tclass_flow) >> 20;
	record->flow_label = grh->version_tclass_flow & cpu_to_be32(IB_GRH_FLOWLABEL_MASK);
	memcpy(record->gid, &grh->sgid, sizeof(record->gid));
}

/* Not the SA header, with its key; nor the bytes that OpenSM fills from its stack. */
static void copy_report(struct trap_event *event, const struct ib_mad_recv_wc *report)
{
	const struct ib_utrap_notice *from = notice_of(report);
	struct ib_utrap_notice *to = trap_notice(event);

	memcpy(event->record.mad, report->recv_buf.mad, sizeof(struct ib_mad_hdr));
	*to = *from;
	if (!trap_is_about_a_gid(be16_to_cpu(from->trap)))
		return;

	to->toggle_and_count = 0;
	memset(to->details, 0, sizeof(to->details));
	memcpy(to->details + IB_UTRAP_DETAILS_GID_OFFSET,
	       from->details + IB_UTRAP_DETAILS_GID_OFFSET, sizeof(union ib_gid));
}

static bool may_be_at_sa(struct trap_port *port, u16 trap)
{
	struct trap_topic *topic = xa_load(&port->topics, trap);

	return topic && topic->at_sa;
}

/* Returns whether it came from the SM. */
static bool accept(struct trap_sa *sa, struct trap_event *event,
		   const struct ib_mad_recv_wc *report)
{
	const struct ib_utrap_notice *notice = notice_of(report);
	struct trap_port *port = sa->port;
	bool sent_twice;

	if (!sa->sm_lid || report->wc->slid != sa->sm_lid)
		return false;

	sent_twice = may_be_at_sa(port, IB_UTRAP_ANY) &&
		     may_be_at_sa(port, be16_to_cpu(notice->trap));
	if (annex_recent_is_repeat(sa->recent, report->recv_buf.mad->mad_hdr.tid, notice,
				   sent_twice, sa->record_epoch))
		return true;

	/* A Report can overtake the answer that ends a gap. */
	if (sa->gap && !sa->gap_announced_early) {
		annex_trap_announce_gap(port);
		sa->gap_announced_early = true;
	}
	annex_trap_deliver(port, event);
	return true;
}

static void answer_and_free(struct trap_sa *sa, struct ib_mad_recv_wc *report)
{
	annex_sa_answer_report(sa, report);
	ib_free_recv_mad(report);
}

static void answer_waiting(struct work_struct *work)
{
	struct trap_sa *sa = container_of(to_delayed_work(work), struct trap_sa, answer_work);
	struct ib_mad_recv_wc *report;

	while (kfifo_out_spinlocked(&sa->unanswered, &report, 1, &sa->unanswered_lock))
		answer_and_free(sa, report);
}

/* The SA allows far more than a tick, and on a busy CPU the readers get to run first. */
static void answer_soon(struct trap_sa *sa, struct ib_mad_recv_wc *report)
{
	if (kfifo_in_spinlocked(&sa->unanswered, &report, 1, &sa->unanswered_lock))
		queue_delayed_work(sa->port->wq, &sa->answer_work, 1);
	else
		answer_and_free(sa, report);
}

static void report_arrived(struct ib_mad_agent *agent, struct ib_mad_send_buf *unused,
			   struct ib_mad_recv_wc *report)
{
	struct trap_sa *sa = agent->context;
	struct trap_event *event = NULL;
	bool from_sm = false;

	if (well_formed(report))
		event = annex_trap_event_create(IB_UTRAP_REPORT);
	if (event) {
		describe_sender(&event->record, report);
		copy_report(event, report);

		mutex_lock(&sa->port->lock);
		from_sm = accept(sa, event, report);
		mutex_unlock(&sa->port->lock);
		annex_trap_event_put(event);
	}
	if (from_sm) {
		answer_soon(sa, report);
		return;
	}
	annex_count(ANNEX_REPORTS_REFUSED);
	ib_free_recv_mad(report);
}

/*
 * Takes the port's Report method, until annex_sa_stop_listening(). The caller
 * holds port->control. Returns 0, -EBUSY if the method has another owner, or
 * another error.
 */
int annex_sa_start_listening(struct trap_port *port)
{
	struct ib_mad_reg_req methods = {
		.mgmt_class = IB_MGMT_CLASS_SUBN_ADM,
		.mgmt_class_version = IB_SA_CLASS_VERSION,
	};
	struct trap_sa *sa = port->source_data;

	if (time_in_range_open(jiffies, sa->slot_busy_until - BUSY_MEMORY, sa->slot_busy_until))
		return -EBUSY;

	sa->recent = annex_recent_create();
	if (!sa->recent)
		return -ENOMEM;

	INIT_KFIFO(sa->unanswered);
	spin_lock_init(&sa->unanswered_lock);
	INIT_DELAYED_WORK(&sa->answer_work, answer_waiting);
	__set_bit(IB_MGMT_METHOD_REPORT, methods.method_mask);
	sa->listener = ib_register_mad_agent(port->ibdev, port->number, IB_QPT_GSI, &methods, 0,
					     NULL, report_arrived, sa, 0);
	if (!IS_ERR(sa->listener))
		return 0;

	kvfree(sa->recent);
	if (PTR_ERR(sa->listener) != -EINVAL)
		return PTR_ERR(sa->listener);
	sa->slot_busy_until = jiffies + BUSY_MEMORY;
	return -EBUSY;
}

/*
 * Gives the Report method up. The caller holds port->control but not
 * port->lock, because this waits for the handlers. It does not wait for the SM.
 */
void annex_sa_stop_listening(struct trap_port *port)
{
	struct trap_sa *sa = port->source_data;

	ib_unregister_mad_agent(sa->listener);
	flush_delayed_work(&sa->answer_work);
	kvfree(sa->recent);
}
