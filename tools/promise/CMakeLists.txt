add_executable(list_keys list_keys.cpp)
target_link_libraries(list_keys PRIVATE core_config)
target_compile_options(list_keys PRIVATE -O0)
