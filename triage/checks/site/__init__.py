"""A site's own checks, from `[[checks]]` in config.toml: reading the entries, trying them, and suggesting some."""
