"""The exit statuses other than 0. Scripts depend on them."""

FAILED = 1
WRONG_USAGE = 2
WAITING = 3
REACHED_FAIL_ON = 4
