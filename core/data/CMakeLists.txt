add_library(core_data STATIC
  dataset.cpp gzip.cpp idx.cpp loader.cpp resize.cpp views.cpp)
target_link_libraries(core_data PUBLIC core_config Threads::Threads PRIVATE ZLIB::ZLIB)
target_compile_options(core_data PRIVATE -fno-trapping-math)
