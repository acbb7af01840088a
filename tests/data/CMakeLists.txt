add_tests(data_tests idx_test.cpp views_test.cpp LINK test_support core_data rapidcheck)
add_dependencies(data_tests product test_hooks)
