# shellcheck shell=bash disable=SC2154
# The manual's tables are those of the specs.
checkout=$(readlink -f "$here/../..")
spec_tables() { "$build/tools/manual/spec_tables" "$@"; }

test_the_tables_are_up_to_date() {
  spec_tables --check "$checkout"/docs/reference/*.md
}

test_a_table_that_differs_is_found_and_filled_again() {
  cp "$checkout"/docs/reference/{methods,optimizers,trunks}.md .
  sed -i 's/^| .queue_size. (fixed) | .4096/&0/' methods.md
  expect_status 1 spec_tables --check methods.md optimizers.md trunks.md
  expect_in output "the tables of methods.md differ"
  spec_tables methods.md optimizers.md trunks.md
  cmp methods.md "$checkout/docs/reference/methods.md"
}

test_a_method_that_no_page_has_is_named() {
  grep -v 'spec: method byol' "$checkout/docs/reference/methods.md" >methods.md
  expect_status 1 spec_tables --check methods.md "$checkout"/docs/reference/{optimizers,trunks}.md
  expect_in output "no page has the table of method byol"
}
