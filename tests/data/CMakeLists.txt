add_tests(data_tests
  fuzz_targets.cpp reference.cpp samples.cpp
  bad_images_test.cpp
  codecs_test.cpp commands_test.cpp fuzz_test.cpp idx_test.cpp lists_test.cpp loader_test.cpp sources_test.cpp
  names_test.cpp pixel_doubts_test.cpp pixel_rules_test.cpp tiff_test.cpp
  torchvision_test.cpp views_test.cpp
  LINK test_support core_data PkgConfig::HIGHWAY rapidcheck ZLIB::ZLIB)
add_dependencies(data_tests product hook_script)
