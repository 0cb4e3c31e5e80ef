"""Training, describing, loading and running models of every encoder."""
