"""From a report to the ledger to the counts. A host has one Learner: whoever holds the lock on the state folder.

follower   keeps the counts equal to the sum of the ledger's live reports
teaching   decides what a report does: who outranks whom, the weight, the daily cap, expiry
recorder   writes the history
erasure    removes one person's mail
chores     what is done unasked: following, snapshots, compaction
desk       answers each request with the above
"""
