find_package(benchmark REQUIRED)

sslrun_add_hook(empty_hook empty_hook.cpp)

add_executable(dispatch_benchmark dispatch.cpp)
target_link_libraries(dispatch_benchmark PRIVATE core_hooks benchmark::benchmark)
target_compile_definitions(dispatch_benchmark PRIVATE EMPTY_HOOK="$<TARGET_FILE:empty_hook>")
add_dependencies(dispatch_benchmark empty_hook)

add_executable(loader_benchmark loader.cpp)
target_link_libraries(loader_benchmark PRIVATE core_data)

# It lies one folder below the build, as the program does, so that it finds the modules of lib/sslrun.
set_target_properties(loader_benchmark PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tools)
