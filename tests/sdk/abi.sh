# shellcheck shell=bash disable=SC2154
# Hooks and hosts of different ages and makers still fit together.

test_every_struct_keeps_its_size_and_offsets() {
  need gcc g++
  compile gcc unused.so "$here/layout.c"
  compile g++ unused.so -x c++ "$here/layout.c"
}

train_with_version_1() {
  need "$1"
  compile "$1" surface.so -O2 -I "$here/v1" "$here/hooks/surface.c" -MD -MF headers
  expect_in headers "v1/sslrun/hook.h" "v1/sslrun/detail/declare.h"
  train --plugins ./surface.so --set plugins.surface.loud=true
  expect_in output "hardest at 8: "
  expect_in out/metrics.jsonl '"surface/total":' '"surface/norm":'
  expect_status 0 ssl_run validate ./surface.so
}

test_a_version_1_hook_from_gcc_trains() { train_with_version_1 gcc; }
test_a_version_1_hook_from_clang_trains() { train_with_version_1 clang; }

test_a_table_that_ends_before_the_state_functions_trains() {
  need gcc
  compile gcc short_table.so -I "$here/v1" "$here/hooks/short_table.c"
  train --plugins ./short_table.so
  expect_in output "the short table saw step 8"
}

test_a_hook_that_needs_a_newer_host_is_refused_with_both_versions() {
  need gcc
  local ours
  ours=$(sed -n 's/^#define SSLRUN_ABI_VERSION //p' "$root/include/sslrun/hook.h")
  mkdir -p future/sslrun
  sed "s/^\(#define SSLRUN_ABI_VERSION\) .*/\1 $((ours + 1))/" "$root/include/sslrun/hook.h" >future/sslrun/hook.h
  compile gcc future.so -I future "$here/hooks/surface.c"
  write_tiny_config
  expect_status 2 ssl_run tiny.yaml --out out --plugins ./future.so
  expect_in output future.so "needs hook ABI $((ours + 1))" "has ABI $ours"
  [[ ! -e out ]]
}

expect_note_after_strip() {
  strip --strip-all "$1"
  expect_status 0 ssl_run inspect "./$1"
  expect_in output "Uses the whole surface." scaled_sum
}

# shrink COMPILER EXTENSION
shrink() {
  need "$1" strip
  compile "$1" small.so -O1 -flto -ffunction-sections -fdata-sections -Wl,--gc-sections "$here/hooks/surface.$2"
  expect_note_after_strip small.so
}

test_the_note_survives_lto_and_strip_in_c_from_gcc() { shrink gcc c; }
test_the_note_survives_lto_and_strip_in_c_from_clang() { shrink clang c; }
test_the_note_survives_lto_and_strip_in_cpp() { shrink g++ cpp; }

test_the_note_survives_lto_and_strip_in_rust() {
  need rustc strip
  compile_rust small.so "$here/hooks/surface.rs" -C lto -C opt-level=1
  expect_note_after_strip small.so
}
