# What tools/docs builds the manual with.
name: ssl-run-docs
channels: [conda-forge, nodefaults]
dependencies:
  - mkdocs=1.6.1
  - mkdocs-material=9.7.6
