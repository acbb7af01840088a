# shellcheck shell=bash disable=SC2154
# A new project does all that its README says, as it is. Spaces in both paths are part of the test.

# follow_readme LANGUAGE TEXT, where TEXT is what a unit test that passes prints.
follow_readme() {
  root="$PWD/the kit"
  mkdir "$root"
  cp -r "$build"/{bin,include,lib,share} "$root"
  # Tiny data stands in for the quick start's, which would take minutes.
  (cd "$root/share/sslrun/configs" && write_tiny_config && mv tiny.yaml quickstart.yaml)
  mkdir -p "$SSLRUN_CACHE/data/fashion-mnist"

  expect_status 0 ssl_run new "my hooks/loss-jump" --lang "$1"
  cd "my hooks/loss-jump" || exit
  ! grep -rE '@(name|Name|sdk)@' . || fail "a placeholder is left"
  sed -n 's/^    //p' README.md >../commands
  expect_in ../commands test validate --plugins
  expect_status 0 bash -ex ../commands
  ! grep -i warning output || fail "the project gives a warning"
  expect_in output "$2"
  expect_in runs/quickstart/summary.json '"finished"' loss_jump
}

# A loss that does not fall is soon above its mean.
expect_a_snapshot_at_a_jump() {
  expect_status 0 bash -c "$(tail -n 1 ../commands) --out jumpy --set plugins.loss_jump.ratio=1 --set optimizer.lr=0"
  [[ $(ls jumpy/diagnostics) == *jump* ]]
}

test_a_c_project_builds_passes_and_trains() {
  need cc cmake make
  follow_readme c "100% tests passed"
  expect_a_snapshot_at_a_jump
}

test_a_cpp_project_builds_passes_and_trains() {
  need c++ cmake make
  follow_readme cpp "100% tests passed"
  expect_a_snapshot_at_a_jump
}

test_a_rust_project_builds_passes_and_trains() {
  need cargo cc
  follow_readme rust "1 passed"
  expect_a_snapshot_at_a_jump
  ! cargo clippy --version || cargo clippy --all-targets -- -D warnings
}

# LibTorch's headers are slow to compile, so pkg-config's flags link the objects that CMake made.
test_a_torch_project_builds_passes_and_trains_and_pkg_config_links_it_too() {
  need c++ cmake make pkg-config
  follow_readme torch "100% tests passed"
  expect_in runs/quickstart/metrics.jsonl '"loss_jump/penalty":0.0'

  local flags
  export PKG_CONFIG_PATH=$root/lib/pkgconfig
  ln -s "$(pkg-config --variable=torch sslrun-torch)" "another copy"
  # Without -r, read undoes the escapes that pkg-config puts before spaces.
  # shellcheck disable=SC2162
  read -a flags < <(pkg-config --define-variable=torch="$PWD/another copy" --libs sslrun-torch)
  c++ -shared -o linked.so build/CMakeFiles/hook.dir/*.o "${flags[@]}"
  train --plugins ./linked.so
  expect_in out/metrics.jsonl '"loss_jump/penalty":0.0'
  # shellcheck disable=SC2162
  read -a flags < <(pkg-config --libs sslrun-torch sslrun-testing)
  c++ -o linked_test build/CMakeFiles/hook{,_test}.dir/*.o "${flags[@]}"
  ./linked_test
}

# Lines are counted at 120 columns, and the built hook must still have all that its README promises. So neither longer
# lines nor a hook that does less can pass.
test_a_cpp_hook_with_an_option_a_requirement_state_and_a_handler_takes_25_lines() {
  need c++ objcopy
  expect_status 0 ssl_run new jump --lang cpp
  compile c++ jump.so jump/jump.cpp
  manifest_of jump.so >manifest
  local entry lines
  for entry in option requires state on; do
    grep -q "^$entry=" manifest || fail "the hook's manifest has no '$entry': $(cat manifest)"
  done
  lines=$(fold -w 120 jump/jump.cpp | wc -l)
  ((lines <= 25)) || fail "the hook takes $lines lines of 120 columns, expected at most 25"
}
