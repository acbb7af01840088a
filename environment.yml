# What ssl-run builds with. tools/run and tools/test make this environment on first use.
name: ssl-run
channels: [conda-forge, nodefaults]
dependencies:
  - libtorch=2.13.*=cpu_mkl*
  - gcc_linux-64=14
  - gxx_linux-64=14
  - sysroot_linux-64=2.28
  - cmake=4.4
  - ninja=1.13
  - ccache=4.14
  - mold=2.40
  - pkg-config=0.29
  - libboost-devel=1.91
  - yaml-cpp=0.8
  - fmt=12.1
  - nlohmann_json=3.12
  - dlpack=1.3
  - zlib=1.3
  - libsodium=1.0.22
  - libarchive=3.8.*=lgpl*
  - eigen=5.0
  - libcurl=8
  - libjpeg-turbo=3.2
  - libpng=1.6
  - libwebp-base=1.6
  - libtiff=4.7
  - libhwy=1.4
  - gtest=1.17
  - gmock=1.17
  - benchmark=1.9
  - rapidcheck=2023.4.13
