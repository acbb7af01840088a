add_executable(ssl-run
  cli/arguments.cpp cli/check.cpp cli/inspect.cpp cli/main.cpp cli/new.cpp cli/output.cpp cli/train.cpp
  cli/validate.cpp)
add_subdirectory(cli/completion)
add_subdirectory(cli/data)
add_subdirectory(cli/models)
add_subdirectory(cli/packs)
target_link_libraries(ssl-run PRIVATE core_task Boost::program_options)
target_compile_options(ssl-run PRIVATE $<$<CONFIG:Release>:-O1>)
set_source_files_properties(cli/main.cpp PROPERTIES COMPILE_DEFINITIONS SSLRUN_VERSION="${PROJECT_VERSION}")
set_target_properties(ssl-run PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
install(TARGETS ssl-run DESTINATION bin)
add_dependencies(product ssl-run)

if(SSLRUN_TESTS)
  add_subdirectory(benchmarks)
endif()
