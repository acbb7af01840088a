# The stand-in host carries its own copies of the C++ library and of fmt, so that a test built by any compiler can link
# it.
set(shared ${stand_in_base} ${stand_in_config} ${stand_in_hooks})
list(TRANSFORM shared PREPEND ../)
add_library(sslrun_testing SHARED c_interface.cpp stand_in.cpp ${shared})
target_include_directories(sslrun_testing PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(sslrun_testing PRIVATE -O0)
target_link_libraries(sslrun_testing PRIVATE Boost::headers fmt::fmt-header-only PUBLIC sslrun::sdk)
target_link_options(sslrun_testing PRIVATE
  -static-libstdc++ LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
compile_in_batches(sslrun_testing 0)
set_target_properties(sslrun_testing PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
install(TARGETS sslrun_testing DESTINATION lib)
add_dependencies(product sslrun_testing)
