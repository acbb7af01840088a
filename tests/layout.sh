# shellcheck shell=bash disable=SC2154
# The tree is as docs/architecture.md says.
checkout=$(readlink -f "$here/../..")
page=$checkout/docs/architecture.md

# "FOLDER LAYER" for each row of the page's table that has a layer.
layers() { sed -nE 's/^\| .([a-z/]+)\/. \| ([0-9]+) \|.*/\1 \2/p' "$page"; }

# includes FOLDER... gives "FILE HEADER" for each #include in them.
includes() {
  (cd "$checkout" && grep -rIE --exclude-dir=target '^ *# *include' "$@") | sed -E 's/:[^"<]*["<]/ /; s/[">].*//'
}

test_the_page_names_each_folder_of_the_core_and_nothing_that_is_not_there() {
  diff <(layers | cut -d ' ' -f 1 | grep '^core/' | sort) <(cd "$checkout" && find core -mindepth 1 -maxdepth 1 -type d | sort)
  local path
  while read -r path; do
    [[ -e $checkout/$path ]] || fail "the page names $path, which is not there"
  done < <(grep -oE '\b(cmake|configs|core|examples|plugins|sdk|tests|tools)/[a-z_/]*(\.[a-z]+)?' "$page")
}

test_no_folder_includes_a_higher_layer() {
  layers >layers.txt
  includes core tools/cli >includes.txt
  expect_in includes.txt "core/train/loop.cpp core/train/loop.hpp"
  awk 'function layer_of(path, parts) { split(path, parts, "/"); return layer[parts[1] "/" parts[2]] }
    NR == FNR { layer[$1] = $2; next }
    $2 ~ /^(plugins|tests)\// || layer_of($2) > layer_of($1)' layers.txt includes.txt >upwards
  [[ ! -s upwards ]] || fail "these include a higher layer: $(cat upwards)"
}

test_only_the_engine_sees_libtorch_and_hooks_see_only_the_sdk() {
  ! includes core tools/cli plugins | grep -v '^core/engine/' | grep -E ' (core/engine|ATen|c10|torch)/' ||
    fail "these are outside the engine"
  ! includes plugins sdk examples | grep -E ' (\.\./)*(core|tools|tests)/' || fail "these reach past the SDK"
}
