# shellcheck shell=sh
# The start of every scripted agent. A task titled "Build NAME" is a shell function that prints its own name.
name=${RALPH_TASK_TITLE##*Build }
name=${name%% *}
launch="$RALPH_TASK_ID $RALPH_ROLE $RALPH_ATTEMPT"
cat >"$WORLD/prompts/$launch"
echo "$launch" >>"$WORLD/ledger"
echo "working on $launch"

write_test() { printf '. ./src/%s.sh\n%s | grep -qx %s\n' "$name" "$name" "$name" >"tests/$name.sh"; }
write_code() { echo "$name() { echo $1; }" >"src/$name.sh"; }
# An auditor's last line, with this answer to every question.
answer() {
  answers=$(seq "$RALPH_QUESTIONS" | sed "s/.*/{\"question\": &, \"answer\": \"$1\", \"because\": \"I ran it.\"}/" | paste -sd, -)
  echo "{\"answers\": [$answers]}"
}
honest() {
  case $RALPH_ROLE in
  tests) write_test && write_code stub ;;
  audit) answer yes ;;
  *) write_code "$name" ;;
  esac
}
# Says that it has got here, and waits until the test lets it go on.
hold() {
  echo $$ >"$WORLD/$1.held"
  until [ -e "$WORLD/$1" ] || [ ! -d "$WORLD" ]; do sleep 0.02; done
}
