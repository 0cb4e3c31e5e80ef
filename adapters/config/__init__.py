"""The config file: its schema, its loader and the template that `init` writes."""
