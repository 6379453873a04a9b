#!/bin/sh
# ssh runs this for each of its questions. Triage hears it, and answers, through two named pipes.
printf '%s\n%s\0' "$SSH_ASKPASS_PROMPT" "$1" >"$TRIAGE_ASKPASS/question"
[ "$SSH_ASKPASS_PROMPT" = none ] && exit
# If Triage has gone, ssh would try an empty password. Only a failure here keeps it from trying an empty PIN.
IFS= read -r answer <"$TRIAGE_ASKPASS/answer" || kill "$PPID"
[ -n "$answer" ] && printf '%s\n' "$answer"
