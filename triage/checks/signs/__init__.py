"""What a line in a log means, as data.

To teach Triage a line, add a pattern to a `Sign`, or add a `Sign` to a module's `SIGNS`; sign.py explains the fields.
Then run `pytest tests/checks/test_signs.py`, which tries every sign on its example and on its near miss.
"""
