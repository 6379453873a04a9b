"""The user's own `ssh` program carries the shell."""
