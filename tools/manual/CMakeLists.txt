add_executable(spec_tables spec_tables.cpp)
target_link_libraries(spec_tables PRIVATE core_config)
target_compile_options(spec_tables PRIVATE -O0)
