"""What is kept on disk: the ledger, the snapshot and the history. Only the Learner's process uses it."""
