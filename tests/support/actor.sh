#!/bin/bash
# An agent of kind `command` that plays the part a test has written for it. See Project.cast.
STAGE=$1 TASK=$TEAMGATE_TASK ROUND=$TEAMGATE_ROUND
record=$(mktemp -d "$STAGE/calls/$(date +%s%N).XXXX")
cat >"$record/prompt"
cp "$TEAMGATE_BRIEF" "$record/brief"
printf '%s\n' "$TEAMGATE_ROLE" "$TEAMGATE_PHASE" "$TASK" "$ROUND" "$TEAMGATE_CONVERSATION" >"$record/.who"
mv "$record/.who" "$record/who"

say() { printf '%s' "$1" >"$TEAMGATE_REPLY"; }
save() { git add --all && git commit --quiet --allow-empty --message "${1:-wip}"; }
build() { echo "MADE_IN_ROUND = $ROUND" >"lib/part_$TASK.py"; }
reject() { say '{"verdict": "request_changes", "findings": [{"severity": "blocking", "claim": "'"$1"'"}]}'; }
accept() { say '{"verdict": "approve"}'; }
allow_all() {
  local each
  each=$(grep -oE '"(unowned|test|guarded)-[0-9a-f]{8}"' "$TEAMGATE_BRIEF" | sed 's/.*/{"id": &, "reason": "it is needed"}/' | paste -sd,)
  say '{"verdict": "approve", "allow": ['"$each"']}'
}
told() { grep --quiet -- "$1" "$record/prompt"; }
signal() { touch "$STAGE/signals/$1"; }
once() { mkdir "$STAGE/signals/once-$1" 2>/dev/null; }
hold() {
  signal "at-$1"
  for _ in $(seq 3000); do test -e "$STAGE/signals/$1" && return; sleep 0.02; done
  exit 70
}

for part in "$TEAMGATE_PHASE@$TASK@$ROUND" "$TEAMGATE_PHASE@$TASK@" "$TEAMGATE_PHASE@@$ROUND" "$TEAMGATE_PHASE@@"; do
  if test -f "$STAGE/parts/$part"; then
    # shellcheck disable=SC1090
    source "$STAGE/parts/$part"
    exit 0
  fi
done
echo "no part is written for $TEAMGATE_PHASE" >&2
exit 71
