"""What a line in a log means, as data.

To teach Triage a line, add a pattern to a `[[sign]]` in one of the TOML files here, or add a sign or a file; sign.py
explains the fields. Then run `pytest tests/checks/test_signs.py`, which tries each on its example and its near miss.
"""
