# shellcheck shell=bash disable=SC2154
# A declaration that the code does not live up to fails the author's own build, in words that name the mistake.

# refused EDIT TEXT...: after the sed script EDIT, the surface hook does not build, and the first error holds each TEXT.
refused() {
  sed -E "$1" "$here/hooks/surface.$extension" >"hook.$extension"
  ! cmp -s "hook.$extension" "$here/hooks/surface.$extension" || fail "$1 changes nothing"
  expect_status 1 "${builder[@]}" "hook.$extension"
  grep -m 1 -A "${context:-0}" -E '(^|: )error(\[E[0-9]+\])?: ' output >first_error
  expect_in first_error "${@:2}"
}

mistakes_in_c() {
  need "$1"
  extension=c builder=("$1" -std=c11 -c -I "$root/include")
  refused '/^static int32_t scaled_sum/d' "$2"
  refused 's/call, double by/call, int64_t by/' "conflicting types for 'scaled_sum'"
  refused 's/^static int32_t on_batch/static void on_batch/' "conflicting types for 'on_batch'"
  refused 's/on_batch/on_bacth/' known_event_on_bacth
  refused 's/X\(OPTION, f64,/X(OPTION, double,/' use_a_type_such_as_f64_i64_or_str_and_not_double
  refused 's/X\(HOST, norm\)/X(HOST, nrom)/' the_host_has_no_service_nrom
}

test_gcc_names_each_mistake_in_c() { mistakes_in_c gcc declared_but_not_written_scaled_sum; }
test_clang_names_each_mistake_in_c() { mistakes_in_c clang "'scaled_sum' has internal linkage but is not"; }

test_gcc_names_each_mistake_in_cpp() {
  need g++
  extension=cpp builder=(g++ -std=c++20 -fsyntax-only -I "$root/include")
  refused '/double scaled_sum/d' "scaled_sum is declared but not written"
  refused 's/\(double by\)/(int64_t by)/' "scaled_sum has the wrong signature: it is declared as (f64) -> f64"
  refused 's/void on_batch\(const/void on_batch(int, const/' "on_batch has the wrong signature"
  refused 's/on_batch/on_bacth/' "on_bacth is not an event"
  refused 's/SSLRUN_ON\(on_batch\),//' "on_batch is written but not declared"
  expect_status 1 g++ -std=c++17 -fsyntax-only -I "$root/include" "$here/hooks/surface.cpp"
  expect_in output "compile with -std=c++20"
}

test_rustc_names_each_mistake() {
  need rustc
  extension=rs builder=(compile_rust hook.so --emit metadata) context=20
  refused 's/fn scaled_sum/fn other/' "named \`scaled_sum\` found"
  refused 's/fn\(f64\) -> f64/fn(i64) -> f64/' "expected \`f64\`, found \`i64\`" "fn scaled_sum"
  refused 's/fn\(f64\) -> f64/fn(f64) -> bool/' "DeclaredResult<scaled_sum, bool>"
  refused 's/fn on_batch\(&self, run: &Run/&, _: i64/' "takes 3 arguments but 2" "fn on_batch"
  refused 's/on_batch/on_bacth/' "on_bacth is not an event"
  refused 's/on\(on_batch\),//' "on_batch is written but not declared"
  refused 's/saved\(sum\)/save(sum)/' "save(sum) is no entry of a declaration"
}

test_a_symbol_that_nothing_defines_fails_the_link() {
  need gcc cmake make
  sed 's/^  (void)call;/  int missing(void*); missing(call);/' "$here/hooks/witness.c" >hook.c
  cat >CMakeLists.txt <<EOF
cmake_minimum_required(VERSION 3.20)
project(hook C)
find_package(sslrun REQUIRED)
sslrun_add_hook(hook hook.c)
EOF
  expect_status 0 cmake -B build -DCMAKE_PREFIX_PATH="$root"
  expect_status 2 make -C build
  expect_in output "undefined reference to \`missing'"
}
