// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Recognises a Report that tells of an event already seen. There are two kinds:
 *
 *   a retry  has the same TID, because our answer was lost
 *   a twin   has another TID, because the event matched both a wildcard record
 *            and a specific one
 *
 * Two real events may have equal Notices too, so a Report cancels only one twin.
 */
#include <linux/hashtable.h>
#include <linux/random.h>
#include <linux/siphash.h>
#include <linux/slab.h>

#include "trap/sa.h"

#define REMEMBERED 4096
#define RETRY_WINDOW (60 * HZ)
#define TWIN_WINDOW (5 * HZ)

struct seen {
	struct hlist_node by_tid;
	/* Hashed while its twin has not come. */
	struct hlist_node by_digest;
	__be64 tid;
	u64 digest;
	unsigned long when;
	u32 epoch;
};

struct recent_reports {
	siphash_key_t key;
	DECLARE_HASHTABLE(tids, 10);
	DECLARE_HASHTABLE(digests, 8);
	unsigned int next;
	struct seen ring[REMEMBERED];
};

/* Returns an empty memory of Reports, for the caller to kvfree(), or NULL. */
struct recent_reports *annex_recent_create(void)
{
	struct recent_reports *recent = kvzalloc(sizeof(*recent), GFP_KERNEL);

	if (recent)
		get_random_bytes(&recent->key, sizeof(recent->key));
	return recent;
}

/* A restarted SM uses its TIDs again, so the Notice has to match as well. */
static bool is_retry(struct recent_reports *recent, __be64 tid, u64 digest)
{
	struct seen *seen;

	hash_for_each_possible(recent->tids, seen, by_tid, be64_to_cpu(tid))
		if (seen->tid == tid && seen->digest == digest &&
		    jiffies - seen->when < RETRY_WINDOW)
			return true;
	return false;
}

static bool claim_twin(struct recent_reports *recent, u64 digest, u32 epoch)
{
	struct seen *seen;

	hash_for_each_possible(recent->digests, seen, by_digest, digest) {
		if (seen->digest == digest && seen->epoch == epoch &&
		    jiffies - seen->when < TWIN_WINDOW) {
			hash_del(&seen->by_digest);
			return true;
		}
	}
	return false;
}

/*
 * Returns whether the Report is a retry or a twin, and remembers it.
 * @sent_twice says that the SA may have two records that match it. Once @epoch
 * changes, its twin is no longer awaited. The caller serialises calls on
 * @recent.
 */
bool annex_recent_is_repeat(struct recent_reports *recent, __be64 tid,
			    const struct ib_utrap_notice *notice, bool sent_twice, u32 epoch)
{
	u64 digest = siphash(notice, sizeof(*notice), &recent->key);
	struct seen *seen;
	bool twin;

	if (is_retry(recent, tid, digest))
		return true;
	twin = claim_twin(recent, digest, epoch);

	seen = &recent->ring[recent->next++ % REMEMBERED];
	hash_del(&seen->by_tid);
	hash_del(&seen->by_digest);
	seen->tid = tid;
	seen->digest = digest;
	seen->when = jiffies;
	seen->epoch = epoch;
	hash_add(recent->tids, &seen->by_tid, be64_to_cpu(tid));
	if (sent_twice && !twin)
		hash_add(recent->digests, &seen->by_digest, digest);
	return twin;
}
