# shellcheck shell=sh
# Poses as `claude`, both as the agent and as the planner. Each call uses 100 tokens and costs $1.
case $1 in --version | auth) exit ;; esac

# The planner gives the first line of `$WORLD/answers`, and takes it away. With none there, it waits.
case $* in *--json-schema*)
  cat >"$WORLD/prompts/planner"
  echo planner >>"$WORLD/ledger"
  echo $$ >"$WORLD/planner.held"
  until [ -s "$WORLD/answers" ] || [ ! -d "$WORLD" ]; do sleep 0.02; done
  answer=$(head -n 1 "$WORLD/answers")
  rest=$(tail -n +2 "$WORLD/answers")
  printf %s "$rest" >"$WORLD/answers"
  printf '{"type":"result","structured_output":%s,"total_cost_usd":1,"usage":{"input_tokens":100}}\n' "$answer"
  exit
  ;;
esac

# A conversation that is continued reports its cost so far.
case $* in
*--resume*) cost=2 ;;
*) cost=1 ;;
esac

# The scripted agent may set `said` to its last message, or print a result of its own and exit.
said=Done.
# shellcheck source=/dev/null
. "$WORLD/agent.sh"
said=$(printf %s "$said" | sed 's/"/\\"/g')
printf '{"type":"result","session_id":"session-%s","result":"%s","total_cost_usd":%s,"usage":{"input_tokens":100}}\n' \
  "$RALPH_TASK_ID" "$said" "$cost"
