# shellcheck shell=bash disable=SC2154
# The whole surface works from each language, and gives what it gives from C, to the last bit.

# run_surface NAME SETTING... trains with NAME.so, and leaves its log and its metrics in NAME.txt.
run_surface() {
  local name=$1 flags=() setting
  shift
  for setting in "$@"; do flags+=(--set "plugins.$setting"); done
  write_tiny_config
  cat >run.yaml <<EOF
extends: tiny.yaml
plugins:
  witness: {use: ./witness.so, wiring: {after: [surface]}}
  surface: {use: ./$name.so, loud: yes, mode: fancy, file: notes.txt, token: hush, skip_at: [2], factors: [0.5, 2],
            pause_at: 3, stop_at: 7}
  progress: off
EOF
  rm -rf out
  : >log
  if [[ $* != *pause_at=0* ]]; then
    expect_status 75 ssl_run run.yaml --out out --no-rehearsal "${flags[@]}"
    cp output log
  fi
  expect_status 0 ssl_run run.yaml --out out --no-rehearsal "${flags[@]}"
  cat output >>log
  { grep -oE '(hardest at|fancy) .*' log && sed -E 's/,"images_per_s":[^,}]*//' out/metrics.jsonl; } >"$name.txt"
}

# metric STEP NAME
metric() { sed -nE "s|^\{\"step\":$1,.*\"$2\":([^,}]*).*|\1|p" out/metrics.jsonl; }

run_in_c() {
  need gcc objcopy
  compile gcc witness.so "$here/hooks/witness.c"
  compile gcc c.so "$here/hooks/surface.c"
  run_surface c
}

test_each_part_of_the_surface_has_its_effect() {
  run_in_c
  expect_in c.txt "fancy $PWD/notes.txt 4 0" "hardest at 1: " "hardest at 7: "
  expect_in out/summary.json '"stopped"'
  [[ $(wc -l <out/metrics.jsonl) == 7 && $(ls out/diagnostics) == *surface* ]]
  [[ -n $(metric 1 surface/norm) && -z $(metric 2 surface/norm) ]]
  [[ $(metric 1 surface/total) == "$(metric 1 loss)" && $(metric 7 witness/seen) == "-$(metric 7 surface/total)" ]]
  ! grep -rq hush out || fail "the secret was written out"
  local first_loss last_line
  first_loss=$(metric 1 loss) last_line=$(tail -n 1 c.txt)

  # State and copies came through the interruption whole.
  run_surface c surface.pause_at=0
  [[ $(tail -n 1 c.txt) == "$last_line" ]]

  run_surface c surface.pause_at=0 surface.weight=0
  [[ $(metric 1 loss) != "$first_loss" ]]
  run_surface c surface.pause_at=0 "surface.factors=[1]"
  [[ $(metric 1 loss) != "$first_loss" ]]
  run_surface c surface.pause_at=0 "witness.wiring.after=[]" "witness.wiring.before=[surface]"
  [[ $(metric 7 witness/seen) == "-$(metric 6 surface/total)" ]]
}

expect_same_as_c() {
  run_in_c
  diff <(manifest_of c.so) <(manifest_of "$1.so")
  run_surface "$1"
  diff c.txt "$1.txt"
  expect_status 0 ssl_run validate "./$1.so"
}

test_cpp_gives_what_c_gives() {
  need g++
  compile g++ cpp.so "$here/hooks/surface.cpp" -Wl,--version-script="$root/lib/cmake/sslrun/hook.map"
  expect_same_as_c cpp
}

test_rust_gives_what_c_gives() {
  need rustc
  compile_rust rust.so "$here/hooks/surface.rs" -D warnings
  expect_same_as_c rust
}

test_rust_steers_as_c_does() {
  need gcc objcopy rustc
  compile gcc c.so "$here/hooks/steering.c"
  compile_rust rust.so "$here/hooks/steering.rs" -D warnings
  diff <(manifest_of c.so) <(manifest_of rust.so)
  write_tiny_config
  local name
  for name in c rust; do
    expect_status 0 ssl_run tiny.yaml --out "$name" --plugins "./$name.so"
    { grep -o 'told of .*' output && sed -E 's/,"images_per_s":[^,}]*//' "$name/metrics.jsonl"; } >"$name.txt"
  done
  expect_in c.txt "told of 3 text " " { 1" '"depth/trunk.layer2":'
  diff c.txt rust.txt
}
