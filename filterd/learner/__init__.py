"""From a report to the ledger to the counts. A host has one Learner: whoever holds the lock on the state folder.

`service` answers each request, `reports` holds the learning rule, and `follower` keeps the counts equal to the ledger.
Whatever writes the ledger, the counts or the history belongs here. It may use `store`, `model` and the requests of
`control`, and knows nothing of doors, sockets or processes.
"""
