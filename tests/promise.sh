# shellcheck shell=bash disable=SC2154
# A few of the draws of tools/promise-test.

test_holds_for_random_runs_with_faults() {
  need python3
  python3 "$here/../../tools/promise/draws.py" "$build" 0 24 | tee ends
  expect_in ends refused finished resumed
}
