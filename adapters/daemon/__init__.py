"""The long-running process: it reads, scores, commits and looks after jobs."""
