"""From a report to the ledger to the counts. A host has one Learner: whoever holds the lock on the state folder.

desk       answers each request with those below
teaching   decides what a report does: the weight, the daily cap, expiry
precedence whose report of a message counts
twins      which excerpt a report teaches, when several messages have its id
follower   keeps the counts equal to the sum of the ledger's live reports
recorder   writes the history, and reads it
erasure    removes one person's mail
chores     what is done unasked: following, snapshots, compaction, trimming the history
turns      the lock by which threads share the counts or the history
"""
