# shellcheck shell=bash disable=SC2154
# The product works from wherever its tree is put.

# The build's own cmake or cpack, which may be newer than the system's.
build_tool() { "$(sed -n "s/^$1:INTERNAL=//p" "$build/CMakeCache.txt")" "${@:2}"; }

is_bundled() { grep -qiE '^SSLRUN_BUNDLE:BOOL=(on|1|true|yes)$' "$build/CMakeCache.txt"; }

# But for what only an install has.
files_of() { (cd "$1" && find bin include lib share -type f | grep -vE '(^lib/sslrun/runtime|^share/sslrun/licenses|/__pycache__)/' | sort); }

# Makes a project, and then forgets where it came from, so that only the search under test can find the kit.
new_project() {
  rm -rf project
  expect_status 0 ssl_run new project --lang c
  sed -i 's/ HINTS ".*"//' project/CMakeLists.txt
}

expect_one_export() {
  [[ $(nm --dynamic --defined-only --format=just-symbols "$1") == sslrun_hook_entry ]]
}

build_with_find_package() {
  need cc cmake make nm
  new_project
  expect_status 0 cmake -S project -B project/build -DCMAKE_PREFIX_PATH="$root"
  expect_in project/build/CMakeCache.txt "sslrun_DIR:PATH=$root/lib/cmake/sslrun"
  expect_status 0 cmake --build project/build
  project/build/hook_test
  expect_one_export project/build/project.so
  train --plugins project/build/project.so
}

build_with_pkg_config() {
  need cc pkg-config nm
  new_project
  local flags
  # Without -r, read undoes the escapes that pkg-config puts before spaces.
  # shellcheck disable=SC2162
  read -a flags < <(PKG_CONFIG_PATH=$root/lib/pkgconfig pkg-config --cflags --libs sslrun)
  cc -shared -o project.so project/project.c "${flags[@]}"
  # shellcheck disable=SC2162
  read -a flags < <(PKG_CONFIG_PATH=$root/lib/pkgconfig pkg-config --cflags --libs sslrun-testing)
  cc -o project_test project/project.c project/project_test.c "${flags[@]}"
  ./project_test
  expect_one_export project.so
  train --plugins ./project.so
}

# Compiling a file would take long, so the preprocessor alone shows that all the headers are found.
expect_libtorch() {
  local flags
  expect_status 0 ssl_run new with_torch --lang torch
  expect_status 0 cmake -S with_torch -B with_torch/build
  expect_in with_torch/build/CMakeCache.txt "sslrun_DIR:PATH=$root/lib/cmake/sslrun"
  expect_status 0 make -C with_torch/build with_torch.i
  # shellcheck disable=SC2162
  read -a flags < <(PKG_CONFIG_PATH=$root/lib/pkgconfig pkg-config --cflags sslrun-torch)
  expect_status 0 c++ -std=c++20 -M with_torch/with_torch.cpp "${flags[@]}"
  expect_in output "$(sed -n 's/^LibTorch_INCLUDE_DIR:PATH=//p' "$build/CMakeCache.txt")/ATen/core/Tensor.h"
}

test_find_package_finds_the_build_tree() { build_with_find_package; }
test_pkg_config_finds_the_build_tree() { build_with_pkg_config; }

test_find_package_refuses_a_kit_that_is_too_old() {
  need cc cmake make
  new_project
  sed -i 's/sslrun 0.1/sslrun 99/' project/CMakeLists.txt
  expect_status 1 cmake -S project -B project/build -DCMAKE_PREFIX_PATH="$root"
  expect_in output 'requested version "99"' "$root/lib/cmake/sslrun/sslrun-config.cmake, version: "
}

test_an_install_mirrors_the_build_tree_and_can_be_moved() {
  expect_status 0 build_tool CMAKE_COMMAND --install "$build" --prefix "$PWD/first"
  root="$PWD/moved here"
  mv first "$root"
  diff <(files_of "$build") <(files_of "$root")
  [[ -x $root/share/sslrun/fetch-fashion-mnist ]]
  ! grep -rIlF -e "$build" -e "$PWD/first" "$root"/{include,lib/cmake,lib/pkgconfig,share} || fail "these name a folder"
  build_with_find_package
  build_with_pkg_config
  expect_libtorch
}

# bundle_licences FILE... fills ./licenses.
bundle_licences() {
  echo "include(\"$here/../../cmake/BundleLicences.cmake\")
    bundle_licences(\"$PWD/licenses\" \${files})" >bundle.cmake
  expect_status 0 build_tool CMAKE_COMMAND "-Dfiles=$(IFS=';' && echo "$*")" -P bundle.cmake
}

test_licences_come_from_conda_and_pip_and_a_missing_one_is_named() {
  local wheels="an env/lib/site-packages" name
  mkdir -p "an env/conda-meta" cache/kept/info/licenses/parts "$wheels"/{fire/lib,fire-2.1+cpu.dist-info}
  touch "an env"/lib/lib{kept,cleaned,stray}.so.1 "$wheels/fire/lib/libfire.so"
  ln -s libkept.so.1 "an env/lib/libkept.so"
  for name in kept cleaned; do
    echo "{\"extracted_package_dir\": \"$PWD/cache/$name\", \"files\": [\"lib/lib$name.so.1\"]}" \
      >"an env/conda-meta/$name-lib-1.0-h1_0.json"
  done
  echo "terms of a part" >cache/kept/info/licenses/parts/COPYING
  echo "fire/lib/libfire.so,sha256=0,0" >"$wheels/fire-2.1+cpu.dist-info/RECORD"
  echo "terms of fire" >"$wheels/fire-2.1+cpu.dist-info/LICENSE"

  bundle_licences "an env/lib/libkept.so" "$wheels/fire/lib/libfire.so"
  [[ ! -s output ]] || fail "it had all texts, and said: $(cat output)"
  expect_in licenses/kept-lib-1.0/parts/COPYING "terms of a part"
  expect_in licenses/fire-2.1+cpu/LICENSE "terms of fire"
  diff <(tail -n +3 licenses/index.txt) <(printf '%s\n' "libfire.so: fire-2.1+cpu" "libkept.so.1: kept-lib-1.0")

  bundle_licences "an env"/lib/lib{cleaned,stray}.so.1
  expect_in output "A licence text is missing" "libcleaned.so.1 (cleaned-lib-1.0)" "libstray.so.1 (no known package)"
  expect_in licenses/index.txt "libcleaned.so.1: cleaned-lib-1.0, LICENCE TEXT MISSING"
}

test_licences_come_from_debian_with_the_texts_that_they_cite() {
  need dpkg-query
  [[ -e /usr/share/doc/grep/copyright ]] || skip "this system keeps no documentation"
  bundle_licences /bin/grep
  cmp licenses/grep/copyright /usr/share/doc/grep/copyright
  expect_in licenses/grep/GPL-3 "GNU GENERAL PUBLIC LICENSE"
  expect_in licenses/index.txt "grep: grep, UNDER THE GPL"
}

# conda_library NAME LICENCE makes env/lib/libNAME.so.
conda_library() {
  mkdir -p env/{lib,conda-meta} "cache/$1/info/licenses"
  touch "env/lib/lib$1.so"
  echo terms >"cache/$1/info/licenses/COPYING"
  echo "{\"extracted_package_dir\": \"$PWD/cache/$1\", \"license\": \"$2\", \"files\": [\"lib/lib$1.so\"]}" \
    >"env/conda-meta/$1-1.0-h1_0.json"
}

test_a_library_counts_as_under_the_gpl_only_if_it_leaves_no_other_choice() {
  local number=0 licence
  for licence in GPL-2.0-or-later AGPL-3.0-only GPLv3 "MIT AND GPL-2.0-only" "GPL-2.0-only OR GPL-3.0-only" \
    "(MIT OR Zlib) AND GPL-3.0-or-later" "GNU General Public License v2 or later"; do
    conda_library "bound$((++number))" "$licence"
  done
  for licence in MIT LGPL-2.1-or-later "GPL-3.0-only WITH GCC-exception-3.1" "BSD-2-Clause OR GPL-2.0-or-later" \
    "Zlib AND (GPL-2.0-only OR LGPL-3.0-only)" "GNU Lesser General Public License"; do
    conda_library "free$((++number))" "$licence"
  done
  mkdir -p wheels/bound-1.dist-info
  touch wheels/{libbound.so,bound-1.dist-info/LICENSE}
  echo "libbound.so,sha256=0,0" >wheels/bound-1.dist-info/RECORD
  printf 'Name: bound\nLicense-Expression: GPL-3.0-only\n' >wheels/bound-1.dist-info/METADATA
  bundle_licences env/lib/* wheels/libbound.so
  diff <(grep 'UNDER THE GPL' licenses/index.txt | cut -d : -f 1 | sort) <(printf '%s\n' libbound{,{1..7}}.so | sort)
  expect_in output "These are under the GPL" "libbound1.so (bound1-1.0: GPL-2.0-or-later)"
}

test_no_archive_is_made_with_a_library_under_the_gpl() {
  local cmake_folder=$here/../../cmake name
  grep -q 'CPACK_PRE_BUILD_SCRIPTS .*/RefuseGpl.cmake' "$build/CPackConfig.cmake" || fail "the build does not ask"
  conda_library lzo GPL-2.0-or-later
  conda_library iconv LGPL-2.1-only
  cat >CMakeLists.txt <<EOF
cmake_minimum_required(VERSION 3.25)
project(tree NONE)
install(CODE "include(\\"$cmake_folder/BundleLicences.cmake\\")
  bundle_licences(\\"\\\${CMAKE_INSTALL_PREFIX}/share/sslrun/licenses\\" \\"\${library}\\")")
set(CPACK_GENERATOR TGZ)
set(CPACK_PRE_BUILD_SCRIPTS "$cmake_folder/RefuseGpl.cmake")
include(CPack)
EOF
  for name in iconv lzo; do
    expect_status 0 build_tool CMAKE_COMMAND -S . -B "$name" "-Dlibrary=$PWD/env/lib/lib$name.so"
  done
  expect_status 0 build_tool CMAKE_CPACK_COMMAND --config iconv/CPackConfig.cmake -B allowed
  compgen -G 'allowed/*.tar.gz' >/dev/null || fail "the LGPL was refused"
  expect_status 1 build_tool CMAKE_CPACK_COMMAND --config lzo/CPackConfig.cmake -B refused
  expect_in output "The archive would carry libraries under the GPL" "liblzo.so: lzo-1.0"
  ! compgen -G 'refused/*.tar.gz' || fail "the archive was made"
}

# Each library has its texts, unless ./output warned that this machine lacks them.
expect_licences() {
  local licenses=$root/share/sslrun/licenses name package
  while read -r name; do
    package=$(awk -v name="$name:" '$1 == name { print substr($0, length(name) + 2) }' "$licenses/index.txt")
    package=${package/, UNDER THE GPL/}
    if [[ $package == *MISSING ]]; then
      expect_in output "/$name ("
    else
      [[ -n $package && -n $(find "$licenses/$package" -type f -size +0) ]] || fail "$name has no licence text"
    fi
  done < <(find "$root/lib/sslrun/runtime" -type f -printf '%f\n')
  expect_in "$licenses/index.txt" "libtorch_cpu.so: " "dlpack.h: " "json.hpp: " "Eigenvalues: " \
    "stb_image_write.h: stb"
}

test_the_archive_trains_with_nothing_but_its_own_libraries() {
  is_bundled || skip "this build has SSLRUN_BUNDLE off"
  local pack=(build_tool CMAKE_CPACK_COMMAND --config "$build/CPackConfig.cmake" -B packed)
  if ldd "$build/bin/ssl-run" | grep libjbig >/dev/null; then
    # Debian's libtiff needs this library, which is under the GPL, so a build on it can only be installed.
    expect_status 1 "${pack[@]}"
    expect_in output "The archive would carry libraries under the GPL" libjbig
    expect_status 0 build_tool CMAKE_COMMAND --install "$build" --prefix "$PWD/ssl-run-installed"
  else
    expect_status 0 "${pack[@]}" -D CPACK_ARCHIVE_COMPRESSION_LEVEL=1
    tar -xf packed/ssl-run-*.tar.gz
  fi
  rm -rf packed
  root=$(echo "$PWD"/ssl-run-*)
  [[ ! -e $root/lib/sslrun/engine.so ]] || expect_licences
  build_with_find_package

  # The loader reports every library that it starts, also those that are opened by name.
  expect_status 0 env LD_DEBUG=libs LD_DEBUG_OUTPUT="$PWD/loader" "$root/bin/ssl-run" tiny.yaml --out traced \
    --set train.threads=2
  sed -n 's/.*calling init: //p' loader.* | sort -u >loaded
  expect_in loaded runtime/libtorch_cpu.so
  ! grep -vF "$root/" loaded |
    grep -vE '^(/usr)?/lib.*/(ld-linux.*|lib(c|dl|m|pthread|rt|util|stdc\+\+|gcc_s)\.so.*)$' ||
    fail "these libraries came from outside the archive"
}
