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

# train_with TERM FLAG... leaves each step's loss and gradient norm in the file TERM. The temperature flattens the
# method's own gradient, which would hide an error in the term's.
train_with() {
  train --plugins "$build/tests/sdk/with_torch.so" --set "plugins.with_torch.term=$1" \
    --set method.temperature=50 "${@:2}"
  grep -oP '"(loss|gradient_norm)":\K[^,}]+' out/metrics.jsonl >"$1"
  [[ $(wc -l <"$1") == 16 ]]
}

# fail_with TERM FLAG... leaves the refusal in ./output.
fail_with() {
  write_tiny_config
  expect_status 2 ssl_run tiny.yaml --out refused --plugins "$build/tests/sdk/with_torch.so" \
    --set "plugins.with_torch.term=$1" "${@:2}"
}

# Whether two files hold the same numbers, but for rounding.
are_close() { paste "$1" "$2" | awk '!(($1 - $2) ^ 2 <= (1e-4 * $1) ^ 2) { exit 1 }'; }

expect_close() { are_close "$1" "$2" || fail "$1 and $2 differ: $(paste "$1" "$2")"; }

test_a_term_of_several_tensors_trains_as_the_same_term_by_hand() {
  train_with none
  train_with by_hand
  train_with by_torch
  expect_close by_hand by_torch
  ! are_close none by_torch || fail "the term changes nothing"
}

test_a_term_is_the_same_under_inference_mode_and_autocast() {
  train_with by_torch
  train_with in_other_modes
  diff by_torch in_other_modes
}

# The hook fails if the gradient is another.
test_a_gradient_comes_in_the_memory_order_of_its_tensor() { train_with by_columns; }

test_a_term_that_cannot_be_differentiated_is_refused_with_the_reason() {
  fail_with vector
  expect_in output "the term has the shape [8], expected a scalar"
  fail_with undefined
  expect_in output "the term is an undefined tensor"
  fail_with detached
  expect_in output "the term has no gradient for any of its tensors"
  fail_with of_another_leaf
  expect_in output "the term has no gradient for any of its tensors"
  fail_with of_an_input
  expect_in output "the tensor is inputs.view0, expected an output, an activation or a parameter"
  fail_with misshapen
  expect_in output "shapes cannot be multiplied"
  ! grep -E 'frame #|Exception raised' output || fail "the message has LibTorch's backtrace"
}

test_terms_on_two_ranks_train_as_on_one() {
  train_with by_torch
  mv by_torch alone
  train_with by_torch --ranks 2
  expect_close alone by_torch
  train_with decay
  mv decay alone
  train_with decay --ranks 2 --set train.parallel=shard
  expect_close alone decay
}

test_a_term_of_outputs_and_a_shard_is_refused() {
  fail_with by_torch --ranks 2 --set train.parallel=shard
  expect_in output "the term takes outputs.features and a shard of parameters.head." "shard: false"
}

# fake_libtorch FOLDER MAJOR.MINOR has nothing but a version.
fake_libtorch() {
  local headers=$1/include/torch/csrc/api/include/torch
  mkdir -p "$headers" "$1/lib"
  printf '#define TORCH_VERSION_MAJOR %s\n#define TORCH_VERSION_MINOR %s\n' "${2%.*}" "${2#*.}" >"$headers/version.h"
}

our_libtorch() { ssl_run --version | grep -oP 'LibTorch \K[0-9.]+'; }

# configure STATUS FOLDER [COMPONENT] leaves what CMake printed in ./output, on one line.
configure() {
  cat >CMakeLists.txt <<END
cmake_minimum_required(VERSION 3.20)
project(project NONE)
find_package(sslrun REQUIRED ${3:-})
if(TARGET sslrun::torch)
  get_target_property(libraries sslrun::torch INTERFACE_LINK_LIBRARIES)
  message("It links \${libraries}")
endif()
END
  expect_status "$1" cmake -B build -DCMAKE_PREFIX_PATH="$root" -DSSLRUN_TORCH="$2"
  sed -zi 's/\s\+/ /g' output
}

test_find_package_takes_another_copy_of_libtorch_only_if_it_is_whole_and_of_the_same_version() {
  need cmake make
  local ours
  ours=$(our_libtorch)
  configure 1 absent torch
  expect_in output "/absent has no headers of LibTorch" "Install LibTorch $ours" -DSSLRUN_TORCH=FOLDER
  fake_libtorch older 1.13
  configure 1 older torch
  expect_in output "/older has LibTorch 1.13, and this ssl-run is built against $ours"
  fake_libtorch "the same" "$ours"
  configure 1 "the same" torch
  expect_in output "/the same/lib has no libtorch_cpu.so"
  touch "the same/lib/libtorch_cpu.so"
  configure 0 "the same"
  expect_in output "/the same/lib/libtorch_cpu.so"
}

test_other_hooks_need_no_libtorch() {
  need cmake make
  configure 0 absent
  ! grep -F "It links" output || fail "sslrun::torch is defined"
}

# preprocess_against FOLDER fails, and leaves the reason in ./output.
preprocess_against() {
  local flags
  # Without -r, read undoes the escapes that pkg-config puts before spaces.
  # shellcheck disable=SC2162
  read -a flags < <(PKG_CONFIG_PATH=$root/lib/pkgconfig pkg-config --define-variable=torch="$1" --cflags sslrun-torch)
  expect_status 1 c++ -std=c++20 -M -x c++ "$root/include/sslrun/torch.hpp" "${flags[@]}"
}

test_a_build_with_pkg_config_is_refused_without_the_headers_of_the_same_version() {
  need c++ pkg-config
  preprocess_against absent
  expect_in output "LibTorch's headers are missing"
  fake_libtorch "an older one" 1.13
  preprocess_against "an older one"
  expect_in output "these headers are of another LibTorch"
}
