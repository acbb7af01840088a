# The formatter and linters that tools/lint runs.
name: ssl-run-lint
channels: [conda-forge, nodefaults]
dependencies:
  - clang=22.1
  - clang-tools=22.1
  - shellcheck=0.11
  - ruff=0.16
  - mypy=2.3
