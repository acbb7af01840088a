add_tests(stock_hook_tests guards_test.cpp schedules_test.cpp writers_test.cpp
  LINK sslrun_testing core_base nlohmann_json::nlohmann_json ZLIB::ZLIB ${CMAKE_DL_LIBS})
add_dependencies(stock_hook_tests stock_hooks)
