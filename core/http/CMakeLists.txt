find_package(CURL 7.85 REQUIRED)
find_package(pugixml 1.11 REQUIRED)

add_core_library(core_http aws_settings.cpp client.cpp hub.cpp hub_dataset.cpp hub_settings.cpp object_store.cpp s3.cpp
  s3_writer.cpp stores.cpp)
target_link_libraries(core_http PUBLIC core_base Threads::Threads PRIVATE Boost::headers)

# request.hpp says why this is not part of the program.
add_module(http curl/send.cpp curl/transfer.cpp LINK CURL::libcurl pugixml::pugixml)
