add_tests(compatibility_tests names_test.cpp stored_test.cpp LINK test_support core_config)
add_dependencies(compatibility_tests product)
