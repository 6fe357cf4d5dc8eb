"""From a report to the ledger to the counts. A host has one Learner: whoever holds the lock on the state folder.

`service` answers each request, `reports` holds the learning rule, and `follower` keeps the counts equal to the ledger.
`refit` weighs reports again, with the `silence` of unreported mail. `choices` makes a user's report their own choice,
and `personal` keeps the table of those equal to the ledger. `trial` compares filterd with the filter in charge.

Whatever writes the ledger, the counts or the history belongs here, but its SQL belongs in `store`. It may use the
layers below it, and knows nothing of doors, sockets or processes.
"""
