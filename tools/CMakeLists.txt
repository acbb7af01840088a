add_library(cli OBJECT
  cli/arguments.cpp cli/check.cpp cli/command_line.cpp cli/inspect.cpp cli/new.cpp cli/output.cpp cli/train.cpp
  cli/validate.cpp)
add_subdirectory(cli/completion)
add_subdirectory(cli/data)
add_subdirectory(cli/models)
add_subdirectory(cli/packs)
target_link_libraries(cli PUBLIC core_rehearsal Boost::program_options)
compile_in_batches(cli 12)
optimize_lightly(cli)
target_compile_definitions(cli PRIVATE SSLRUN_VERSION="${PROJECT_VERSION}")

add_executable(ssl-run cli/main.cpp)
target_link_libraries(ssl-run PRIVATE cli)
set_target_properties(ssl-run PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
install(TARGETS ssl-run DESTINATION bin)

add_library(host MODULE cli/host_library.cpp)
target_link_libraries(host PRIVATE cli)
target_link_options(host PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/cli/host_library.map)
set_target_properties(host PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/sslrun)
install(TARGETS host DESTINATION lib/sslrun)
add_dependencies(product ssl-run host)

if(SSLRUN_TESTS)
  add_subdirectory(benchmarks)
  add_subdirectory(manual)
  add_subdirectory(promise)
endif()
