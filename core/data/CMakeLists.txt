find_package(PkgConfig REQUIRED)
pkg_check_modules(HIGHWAY REQUIRED IMPORTED_TARGET GLOBAL libhwy>=1.0)

add_library(core_data STATIC
  batch.cpp conveyor.cpp dataset.cpp image.cpp loader.cpp views.cpp
  codecs/reader.cpp
  sources/gzip.cpp sources/idx.cpp sources/labels.cpp sources/open.cpp sources/source.cpp
  views/colour.cpp views/geometry.cpp views/recipe.cpp views/render.cpp views/taps.cpp)
target_link_libraries(core_data PUBLIC core_config Threads::Threads PRIVATE PkgConfig::HIGHWAY ZLIB::ZLIB)
target_compile_options(core_data PRIVATE -fno-trapping-math -fno-math-errno)

# Highway's other targets would add to the build's time and not to the speed, and SVE's vectors cannot be put in arrays.
set_property(SOURCE views/colour.cpp views/geometry.cpp APPEND PROPERTY COMPILE_DEFINITIONS
  "HWY_DISABLED_TARGETS=(~(HWY_AVX3|HWY_AVX2|HWY_NEON|HWY_EMU128|HWY_SCALAR))")
