#!/bin/sh
# ssh runs this for each of its questions. Triage hears it, and answers, through two named pipes.
printf '%s\n%s\0' "$SSH_ASKPASS_PROMPT" "$1" >"$TRIAGE_ASKPASS/question"
[ "$SSH_ASKPASS_PROMPT" = none ] && exit
IFS= read -r answer <"$TRIAGE_ASKPASS/answer" && printf '%s\n' "$answer"
