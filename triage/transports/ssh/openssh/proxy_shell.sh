#!/bin/sh
# ssh runs a ProxyCommand with this. An ssh inside it may have a terminal of its own to ask at, as under sshpass.
unset SSH_ASKPASS_REQUIRE
SHELL=$TRIAGE_USERS_SHELL
exec "$SHELL" "$@"
