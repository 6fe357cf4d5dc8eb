"""The processes: a supervisor, which forks the Learner and the workers, and replaces any that dies or hangs.

Signals, listening sockets, shared memory and reloading belong here, and nothing about mail. It may use every package
but those of the commands.
"""
