# shellcheck shell=bash disable=SC2154
# Hooks that use sslrun/torch.hpp.

test_a_view_becomes_the_same_tensor_in_libtorch() {
  train --plugins "$build/tests/sdk/with_torch.so"
  grep -oP '"by_torch":\K[^,}]+' out/metrics.jsonl >by_torch
  grep -oP '"by_hand":\K[^,}]+' out/metrics.jsonl >by_hand
  [[ $(sort -u by_torch | wc -l) == 8 ]]
  diff by_torch by_hand
}

test_a_hook_for_another_libtorch_is_refused_with_both_versions() {
  local ours
  ours=$(grep -aoP '!libtorch=\K[0-9.]+' "$build/tests/sdk/with_torch.so" | head -n 1)
  sed "s/!libtorch=$ours/!libtorch=1${ours:1}/" "$build/tests/sdk/with_torch.so" >older.so
  write_tiny_config
  expect_status 2 ssl_run tiny.yaml --out out --plugins ./older.so
  expect_in output "LibTorch 1${ours:1}," "against $ours"
  [[ ! -e out ]]
}
