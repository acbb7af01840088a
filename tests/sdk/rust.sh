# shellcheck shell=bash disable=SC2154
# The crate's own tests and lints. They run on a copy, since cargo writes beside a crate.

copy_crate() {
  need cargo cc
  cp -r "$here/../../sdk/rust" crate
  cd crate || exit
  export SSLRUN_ROOT=$root CARGO_PROFILE_DEV_DEBUG=0
}

test_the_crate_passes_its_own_tests() {
  copy_crate
  cargo test
}

test_the_crate_is_formatted_and_free_of_lints() {
  copy_crate
  cargo fmt --version || skip "cargo has no rustfmt"
  cargo clippy --version || skip "cargo has no clippy"
  cargo fmt --check
  rustfmt --check --edition 2021 "$here/hooks/surface.rs" "$root/share/sslrun/templates/rust/src/lib.rs"
  cargo clippy --all-targets -- -D warnings
  RUSTDOCFLAGS="-D warnings" cargo doc
}

test_a_hook_whose_panics_would_abort_does_not_build() {
  copy_crate
  CARGO_PROFILE_DEV_PANIC=abort expect_status 101 cargo check
  expect_in output 'a hook needs panic = "unwind"'
}

test_the_examples_of_the_manual_build_and_pass() {
  copy_crate
  cargo build
  expect_status 0 rustdoc --test --edition 2021 --extern sslrun=target/debug/libsslrun.rlib "$here/../../docs/guides/rust.md"
  grep -E 'ok\. [1-9][0-9]* passed' output
}
