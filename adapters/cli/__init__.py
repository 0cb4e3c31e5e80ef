"""The `driftwarden` command."""
