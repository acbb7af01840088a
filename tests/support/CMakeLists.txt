add_library(test_main STATIC build.cpp main.cpp)
target_link_libraries(test_main PUBLIC GTest::gmock PRIVATE core_base)
target_compile_definitions(test_main PRIVATE SSLRUN_BUILD_DIR="${PROJECT_BINARY_DIR}")
target_compile_options(test_main PRIVATE -O0)
compile_in_batches(test_main 0)

add_library(test_support STATIC process.cpp workspace.cpp)
target_link_libraries(test_support PUBLIC core_store GTest::gmock PRIVATE test_main ZLIB::ZLIB)
target_compile_options(test_support PRIVATE -O0)
compile_in_batches(test_support 0)

# Preloaded, it makes every disk one without symbolic links.
add_library(no_symlinks MODULE no_symlinks.c)
set_target_properties(no_symlinks PROPERTIES PREFIX "" C_VISIBILITY_PRESET default)

# add_test_hook(NAME SOURCE [DEFINITION...]) builds a hook that support::test_hook(NAME) finds.
function(add_test_hook name source)
  sslrun_add_hook(hook_${name} ${source})
  target_compile_definitions(hook_${name} PRIVATE ${ARGN})
  target_compile_options(hook_${name} PRIVATE -O0)
  set_target_properties(hook_${name} PROPERTIES
    OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/hook-files)
endfunction()
