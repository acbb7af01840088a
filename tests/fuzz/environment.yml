# The compiler that tools/fuzz builds with.
name: ssl-run-fuzz
channels: [conda-forge, nodefaults]
dependencies:
  - clangxx=22.1
  - compiler-rt=22.1
  - llvm-tools=22.1
  - yaml-cpp=0.8
  - fmt=12.1
  - dlpack=1.3
