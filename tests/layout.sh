# shellcheck shell=bash disable=SC2154
# The tree is as docs/internals/architecture.md says.
checkout=$(readlink -f "$here/../..")
page=$checkout/docs/internals/architecture.md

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

# edges_not_downwards INCLUDES gives those that leave their folder for anything but a lower layer.
edges_not_downwards() {
  awk 'function folder_of(path, parts) { split(path, parts, "/"); return parts[1] "/" parts[2] }
    NR == FNR { layer[$1] = $2; next }
    $2 ~ /^(plugins|tests)\// ||
      ($2 ~ /^(core|tools)\// && folder_of($1) != folder_of($2) && layer[folder_of($2)] >= layer[folder_of($1)])' <(layers) "$1"
}

test_a_folder_includes_only_lower_layers() {
  includes core tools/cli >includes.txt
  expect_in includes.txt "core/train/loop.cpp core/train/loop.hpp"
  edges_not_downwards includes.txt >wrong
  [[ ! -s wrong ]] || fail "these include their own layer or a higher one: $(cat wrong)"
}

test_an_include_upwards_or_sideways_is_found() {
  printf '%s\n' "core/base/a.cpp core/config/b.hpp" "core/store/a.cpp core/ranks/b.hpp" "core/train/a.cpp tests/b.hpp" >wrong
  diff wrong <(edges_not_downwards wrong)
}

test_no_two_subfolders_include_each_other() {
  includes core/config core/engine core/hooks | grep ' core/' | sed -E 's|/[^/ ]*( \|$)|\1|g' | sort -u >edges
  expect_in edges "core/engine/methods core/engine/nn"
  tsort edges >/dev/null
}

# Within the core, and within the program. A class that is private to one file counts too; gloo's are gloo's.
test_no_type_name_has_two_definitions() {
  local folder
  for folder in core tools/cli; do
    {
      grep -rohP --exclude-dir=gloo '^(struct|class|enum class) \K\w+(?= final| :| \{)' "$checkout/$folder"
      grep -rohP --include='*.hpp' '^using \K\w+(?= =)' "$checkout/$folder"
    } | sort >names
    [[ -s names ]] || fail "no type was found in $folder"
    [[ -z $(uniq -d names) ]] || fail "$folder defines these twice: $(uniq -d names | xargs)"
  done
}

test_only_the_engine_sees_libtorch_and_hooks_see_only_the_sdk() {
  ! includes core tools/cli plugins | grep -v '^core/engine/' | grep -E ' (core/engine|ATen|c10|torch)/' ||
    fail "these are outside the engine"
  ! includes plugins sdk examples | grep -E ' (\.\./)*(core|tools|tests)/' || fail "these reach past the SDK"
}
