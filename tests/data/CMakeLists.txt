add_tests(data_tests idx_test.cpp reference.cpp views_test.cpp LINK test_support core_data PkgConfig::HIGHWAY)
add_dependencies(data_tests product test_hooks)
