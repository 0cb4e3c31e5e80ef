"""Fitting and training, done by another process on a folder of inputs."""
