"""The processes: a supervisor, which forks the Learner and the workers, and replaces any that dies or hangs."""
