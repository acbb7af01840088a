add_subdirectory(${PROJECT_SOURCE_DIR}/examples/hooks examples)
get_directory_property(examples DIRECTORY ${PROJECT_SOURCE_DIR}/examples/hooks BUILDSYSTEM_TARGETS)
set_target_properties(${examples} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/hook-files)
target_compile_options(auxiliary_head PRIVATE -O0)

add_test_hook(steer steer.cpp)
target_link_libraries(hook_steer PRIVATE nlohmann_json::nlohmann_json)
add_test_hook(teller teller.cpp)

add_tests(steering_tests data_test.cpp examples_test.cpp model_test.cpp results_test.cpp stock_test.cpp
  ../ranks/rig.cpp
  LINK test_support)
add_dependencies(steering_tests product test_hooks hook_steer hook_teller ${examples})
