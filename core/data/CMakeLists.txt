find_package(PkgConfig REQUIRED)
pkg_check_modules(HIGHWAY REQUIRED IMPORTED_TARGET GLOBAL libhwy>=1.0)
find_package(JPEG REQUIRED GLOBAL)
find_package(PNG 1.6 REQUIRED GLOBAL)
find_library(TIFF_LIBRARY tiff REQUIRED)
find_library(WEBP_LIBRARY webp REQUIRED)
find_library(WEBP_DEMUX_LIBRARY webpdemux REQUIRED)
# The tar reader alone needs no other library. The shared libarchive brings nine, which every launch would wait for.
find_library(TAR_LIBRARY NAMES libarchive.a archive REQUIRED)
find_path(TAR_INCLUDE_DIR archive.h REQUIRED)

# What works on every pixel, or on every file of a million. The rest compiles in half the time at -O1.
set(runs_at_every_step
  codecs/bmp.cpp codecs/pixel_edits.cpp codecs/reader.cpp codecs/tiff_samples.cpp scan.cpp sources/cifar.cpp
  sources/file_table.cpp codecs/npy_images.cpp codecs/tiff_scale.cpp
  views/colour.cpp views/geometry.cpp views/params.cpp views/render.cpp views/taps.cpp
  codecs/jpeg_entropy.cpp codecs/jpeg_low_pass.cpp codecs/percentiles.cpp codecs/stretch.cpp views/resize.cpp)
set(here ${CMAKE_CURRENT_SOURCE_DIR})
list_sources(data_sources ${here} ${here}/codecs ${here}/sources ${here}/stream ${here}/views)
add_core_library(core_data ${data_sources})
# A batch for each folder, since one for all would be the longest job of a build.
set_target_properties(core_data PROPERTIES UNITY_BUILD_MODE GROUP)
foreach(source IN LISTS data_sources)
  cmake_path(GET source PARENT_PATH folder)
  cmake_path(GET folder FILENAME folder)
  set_property(SOURCE ${source} PROPERTY UNITY_GROUP in_${folder})
endforeach()
target_link_libraries(core_data PUBLIC core_config core_http Threads::Threads
  PRIVATE Boost::headers PkgConfig::HIGHWAY JPEG::JPEG PNG::PNG
  ${TIFF_LIBRARY} ${WEBP_DEMUX_LIBRARY} ${WEBP_LIBRARY} ${TAR_LIBRARY} ZLIB::ZLIB)
target_include_directories(core_data SYSTEM PRIVATE ${TAR_INCLUDE_DIR})
target_compile_options(core_data PRIVATE -fno-trapping-math -fno-math-errno)

# sources/unicode.hpp says why this is not part of the program.
find_package(ICU 60 REQUIRED COMPONENTS uc)
add_module(unicode icu/normalise.cpp LINK ICU::uc)

# sources/compression.hpp and sources/parquet_file.hpp say why these are not part of the program. Debian has no Arrow,
# and a build without it refuses Parquet files.
find_package(LibArchive REQUIRED)
add_module(decompress libarchive/decompress.cpp LINK LibArchive::LibArchive ZLIB::ZLIB)
find_library(ARROW_LIBRARY arrow)
find_library(PARQUET_LIBRARY parquet)
if(ARROW_LIBRARY AND PARQUET_LIBRARY)
  find_path(PARQUET_INCLUDE_DIR parquet/file_reader.h REQUIRED)
  add_module(parquet arrow/parquet.cpp LINK ${PARQUET_LIBRARY} ${ARROW_LIBRARY})
  target_include_directories(parquet SYSTEM PRIVATE ${PARQUET_INCLUDE_DIR})
endif()

add_subdirectory(modules)

# Highway's other targets would add to the build's time and not to the speed, and SVE's vectors cannot be put in arrays.
set_property(SOURCE views/colour.cpp views/geometry.cpp APPEND PROPERTY COMPILE_DEFINITIONS
  "HWY_DISABLED_TARGETS=(~(HWY_AVX3|HWY_AVX2|HWY_NEON|HWY_EMU128|HWY_SCALAR))")
