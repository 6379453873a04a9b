"""A module for each command or small family. What is slow to import waits for the command, so `--help` is instant."""
