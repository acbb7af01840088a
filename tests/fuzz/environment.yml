# The compiler that tools/fuzz builds with. The libraries are those of the ordinary build.
name: ssl-run-fuzz
channels: [conda-forge, nodefaults]
dependencies:
  - clangxx=22.1
  - compiler-rt=22.1
  - llvm-tools=22.1
