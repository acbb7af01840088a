find_package(CURL 7.85 REQUIRED)

add_core_library(core_http client.cpp hub.cpp)
target_link_libraries(core_http PUBLIC core_base Threads::Threads)

# request.hpp says why this is not part of the program.
add_library(http MODULE curl/send.cpp)
target_include_directories(http PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(http PRIVATE CURL::libcurl)
target_link_options(http PRIVATE LINKER:--no-undefined)
set_target_properties(http PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/sslrun)
add_dependencies(product http)
install(TARGETS http DESTINATION lib/sslrun)
