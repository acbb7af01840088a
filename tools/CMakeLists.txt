add_executable(ssl-run
  cli/arguments.cpp cli/check.cpp cli/inspect.cpp cli/main.cpp cli/new.cpp cli/output.cpp cli/train.cpp
  cli/validate.cpp)
add_subdirectory(cli/completion)
add_subdirectory(cli/data)
add_subdirectory(cli/models)
add_subdirectory(cli/packs)
target_link_libraries(ssl-run PRIVATE core_rehearsal Boost::program_options)
compile_in_batches(ssl-run 12)
optimize_lightly(ssl-run)
target_compile_definitions(ssl-run PRIVATE SSLRUN_VERSION="${PROJECT_VERSION}")
set_target_properties(ssl-run PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
install(TARGETS ssl-run DESTINATION bin)
add_dependencies(product ssl-run)

if(SSLRUN_TESTS)
  add_subdirectory(benchmarks)
  add_subdirectory(manual)
endif()
