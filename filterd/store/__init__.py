"""What is kept on disk: the state folder, the ledger, the history, the snapshot, the spool and backups.

The ledger and the history have one SQL for SQLite and PostgreSQL, and only the learner writes them. Nothing here
decides what is learned. `entry` and `personal` are parts of the ledger, and `search`, `retries`, `sample` and `omitted`
of the history. It may use the settings, `values`, `mail`, the requests of `control` and the personal table's keys.
"""
