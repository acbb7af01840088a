add_tests(data_tests
  fuzz_targets.cpp reference.cpp samples.cpp
  bad_images_test.cpp
  codecs_test.cpp commands_test.cpp fuzz_test.cpp idx_test.cpp lists_test.cpp loader_test.cpp sources_test.cpp
  stream_test.cpp
  names_test.cpp pixel_doubts_test.cpp pixel_rules_test.cpp tiff_test.cpp
  torchvision_test.cpp views_test.cpp
  LINK test_support core_data PkgConfig::HIGHWAY rapidcheck ZLIB::ZLIB)
add_dependencies(data_tests product hook_script)

add_executable(decode_image decode_image.cpp)
target_link_libraries(decode_image PRIVATE core_data)
target_compile_options(decode_image PRIVATE -O0)

# They lie one folder below the build, as the program does, so that they find the modules of lib/sslrun.
set_target_properties(data_tests decode_image PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

# Data as other libraries write and read it, and real servers. Each file is one test of CTest.
file(GLOB python_tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/python python/test_*.py)
foreach(file IN LISTS python_tests)
  string(REGEX REPLACE "^test_(.*)\\.py$" "\\1" name ${file})
  add_test(NAME RealData.${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/python/run ${PROJECT_BINARY_DIR} ${file})
  set_tests_properties(RealData.${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 1500 LABELS python COST 50)
endforeach()
