add_tests(stock_hook_tests guards_test.cpp schedules_test.cpp writers_test.cpp
  ${PROJECT_SOURCE_DIR}/plugins/report/png.cpp
  LINK sslrun_testing core_base nlohmann_json::nlohmann_json Boost::headers PNG::PNG stb ${SODIUM_LIBRARY}
  ${CMAKE_DL_LIBS})
add_dependencies(stock_hook_tests stock_hooks)

if(SSLRUN_ENGINE)
  add_test_hook(scores_and_faults scripted.cpp)
  add_tests(stock_run_tests runs_test.cpp LINK test_support)
  add_dependencies(stock_run_tests product hook_scores_and_faults)
endif()
