"""The outside world: files, brokers, processes, SQLite, HTTP and the command line."""
