"""What is kept on disk: the state folder, the ledger, the history, the snapshot, the spool and backups.

The ledger and the history have one SQL for SQLite and PostgreSQL, and only the learner writes them. Nothing here
decides what is learned. It may use the settings, `values`, `mail` and the requests of `control`.
"""
