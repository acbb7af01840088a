find_package(CURL 7.85 REQUIRED)
find_package(pugixml 1.11 REQUIRED)

add_core_library(core_http aws_settings.cpp client.cpp hub.cpp hub_dataset.cpp hub_settings.cpp object_store.cpp s3.cpp
  stores.cpp)
target_link_libraries(core_http PUBLIC core_base Threads::Threads PRIVATE Boost::headers)

# request.hpp says why this is not part of the program.
add_library(http MODULE curl/send.cpp curl/transfer.cpp)
target_include_directories(http PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(http PRIVATE CURL::libcurl pugixml::pugixml)
target_link_options(http PRIVATE LINKER:--no-undefined)
set_target_properties(http PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/sslrun)
add_dependencies(product http)
install(TARGETS http DESTINATION lib/sslrun)
