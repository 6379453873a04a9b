"""An index of the journal, for listings and look-ups. It is derived, and nothing is executed on its word."""
