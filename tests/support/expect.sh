# shellcheck shell=bash
# What the tests in shell share. They run in a directory of their own.

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch" || exit
unset LANEMALLOC_{LIMIT,RESERVE,STATS,CHECK,ERROR_STATUS,LEAKS,PROFILE,ON_OOM,PLACEMENT} TRACE GIVE GIVEN
export LC_ALL=C
failures=0

fail() {
  failures=$((failures + 1))
  echo "FAILED at line ${BASH_LINENO[-2]}: $1"
  head -c 600 output errors
}

# usage: expect STATUS OUTPUT ERRORS COMMAND...
# OUTPUT and ERRORS are patterns. The streams stay in the files `output` and `errors`.
expect() {
  local status=0
  timeout 60 "${@:4}" >output 2>errors || status=$?
  # shellcheck disable=SC2053
  [[ $status == "$1" && $(tr -d '\0' <output) == $2 && $(<errors) == $3 ]] ||
    fail "status $status from ${*:4}"
}

# usage: refuses STATUS REASON COMMAND...
refuses() {
  expect "$1" "" "lanemalloc: $2" "${@:3}"
  (($(wc -l <errors) == 1)) || fail "not one line from ${*:3}"
}

# usage: same FILE FILE
same() { cmp "$1" "$2" || fail "the output differs"; }

finish() {
  echo "$failures failures"
  ((failures == 0))
}
