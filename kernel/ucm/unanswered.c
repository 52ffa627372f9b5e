// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The MAD layer of newer kernels lets 128 requests and 128 REPs of a port's CM
 * await their answers. Later ones queue, with no timeout running, and so would
 * those of rdma_cm and of storage. So no user without privilege gets them all.
 */
#include "ucm/unanswered.h"

static bool awaits_answer(struct ucm_id *id)
{
	if (!id->cm)
		return false;

	switch (READ_ONCE(id->cm->state)) {
	case IB_CM_REQ_SENT:
	case IB_CM_MRA_REQ_RCVD:
	case IB_CM_REP_SENT:
	case IB_CM_MRA_REP_RCVD:
	case IB_CM_DREQ_SENT:
	case IB_CM_SIDR_REQ_SENT:
		return true;
	default:
		return false;
	}
}

static void uncharge(struct ucm_id *id)
{
	if (id->unanswered)
		annex_uncharge(id->file->account, id->unanswered_as, 1);
	id->unanswered = false;
}

/*
 * Ends the ID's charge if it awaits no answer any more. Call this, with the
 * file's lock held, after anything that may have ended the wait.
 */
void annex_ucm_settle_unanswered(struct ucm_id *id)
{
	lockdep_assert_held(&id->file->lock);

	if (id->unanswered && !awaits_answer(id))
		uncharge(id);
}

/*
 * Takes over the charge of one @resource that the caller made for a message it
 * has just sent. The answer may have come already, in which case the charge
 * ends at once. It takes the file's lock.
 */
void annex_ucm_note_unanswered(struct ucm_id *id, enum annex_resource resource)
{
	spin_lock(&id->file->lock);
	/* The event that answered the message before may still be on its way. */
	uncharge(id);
	id->unanswered = true;
	id->unanswered_as = resource;
	annex_ucm_settle_unanswered(id);
	spin_unlock(&id->file->lock);
}
