find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

# add_tests(NAME SOURCE... [LINK LIBRARY...]) builds one test program, and lists each of its tests with CTest.
function(add_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" LINK)
  add_executable(${name} ${arg_UNPARSED_ARGUMENTS})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PRIVATE ${arg_LINK} test_main)
  target_compile_definitions(${name} PRIVATE SSLRUN_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  # Tests spend their time in the product, and compile twice as fast like this.
  target_compile_options(${name} PRIVATE -O0)
  compile_in_batches(${name} 0)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 PROPERTIES TIMEOUT 600)
endfunction()

add_subdirectory(support)
add_subdirectory(plugins)
add_subdirectory(sdk)
add_script_tests(Layout layout.sh)
add_script_tests(Manual manual.sh)
add_tests(store_tests store/checkpoint_store_test.cpp LINK core_store)
if(SSLRUN_ENGINE)
  add_subdirectory(engine)
  add_subdirectory(hooks/files)
  add_subdirectory(compatibility)
  add_subdirectory(data)
  add_subdirectory(model)
  add_subdirectory(packs)
  add_subdirectory(python)
  add_subdirectory(ranks)
  add_subdirectory(slurm)
  add_subdirectory(steering)
  add_tests(product_tests
    cli/commands_test.cpp cli/completion_test.cpp
    config/config_test.cpp
    fuzz/property_test.cpp fuzz/targets.cpp
    hooks/link_test.cpp hooks/refusal_test.cpp
    rehearsal/full_run_test.cpp rehearsal/rehearsal_test.cpp
    startup/advice_test.cpp startup/doubts_test.cpp startup/same_run_test.cpp startup/start_test.cpp
    train/failure_test.cpp train/loop_test.cpp train/resume_test.cpp
    LINK test_support core_data core_hooks rapidcheck util)
  add_script_tests(Promise promise.sh)
  add_dependencies(product_tests product test_hooks no_symlinks)
endif()
