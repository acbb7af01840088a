# shellcheck shell=bash disable=SC2154
# The examples in the docs do what the docs say.

# Turns a page into a script: a block of C, C++ or Python is saved under the name in its first line, and a block of sh is run.
script_of() {
  awk '
    /^```(c|cpp|python)$/ { getline; print "cat >" $2 " <<\\END_OF_FILE"; print; inside = "file"; next }
    /^```sh$/ { inside = "sh"; next }
    /^```/ { if (inside == "file") print "END_OF_FILE"; inside = ""; next }
    inside != "" { print }'
}

# A checkout as the docs see it, with tiny data in the place of the quick start's.
pretend_checkout() {
  mkdir configs tools
  ln -s "$build" build
  ln -s "$build/bin/ssl-run" tools/run
  (cd configs && write_tiny_config && sed s/'batch_size: 8'/'batch_size: 4'/ tiny.yaml >quickstart.yaml)
}

test_the_tutorial_builds_validates_and_trains_its_three_hooks() {
  need cc c++ cmake make pkg-config
  pretend_checkout
  script_of <"$here/../../docs/guides/tutorial.md" >tutorial
  expect_status 0 bash -e tutorial
  expect_in output "100% tests passed" "finished after 16 steps"
  ! grep -i warning output || fail "the tutorial gives a warning"
  local out=hardest/runs/tutorial
  expect_in $out/metrics.jsonl '"spread/penalty":'
  expect_in $out/hardest.tsv tiny-images-idx3-ubyte#
  expect_in $out/summary.json '"cooling"'
  (($(cut -f 1 $out/hardest.tsv | sort -u | wc -l) == 2)) || fail "expected lines for two epochs"
}

test_the_first_hook_of_the_readme_trains_and_its_refusal_is_real() {
  need python3
  pretend_checkout
  PATH=$build/bin:$PATH
  sed -n '/^## A first hook/,/^## [^A]/p' "$here/../../README.md" | script_of >first
  expect_status 0 bash -e first
  [[ $(ls runs/spike/diagnostics) == *spike* ]]

  # The README's own command must print the README's own lines: all of them, in order, and no others.
  awk '/^```/ { inside = $0 == "```console"; next } inside' "$here/../../README.md" >shown
  expect_status 2 bash -c "$(sed -n '1s/^\$ //p' shown)"
  expect_in output "no loaded hook provides it"
  tail -n +2 shown | diff - output || fail "the README shows another refusal than the real one"
}
