#!/bin/sh
# Stands for cargo when a script starts it. `cargo test` names each test only at its usual verbosity,
# and would stop at the first program that has a failure.
own=${0%/*}
PATH=$(printf %s "$PATH" | tr : '\n' | grep -vxF "$own" | paste -sd: -)

case " $* " in
*" test "*) ;;
*) exec cargo "$@" ;;
esac

is_before_command=true
for argument; do
  shift
  case $argument in
  -q | --quiet | -v | -vv | --verbose | --no-fail-fast | --nocapture | --no-capture) ;;
  -* | +*) set -- "$@" "$argument" ;;
  *)
    set -- "$@" "$argument"
    if $is_before_command && [ "$argument" = test ]; then
      set -- "$@" --no-fail-fast
    fi
    is_before_command=false
    ;;
  esac
done
exec cargo "$@"
