find_package(CURL 7.85 REQUIRED)
find_package(LibArchive REQUIRED)

add_core_library(core_packs
  data_files.cpp file_choice.cpp file_finder.cpp git.cpp homes.cpp index.cpp libraries.cpp minisign.cpp pack.cpp
  pack_choice.cpp provenance.cpp reference.cpp resolver.cpp rules.cpp run_packs.cpp seal.cpp source.cpp spool.cpp
  store.cpp trust.cpp)
target_include_directories(core_packs SYSTEM PRIVATE ${SODIUM_INCLUDE_DIR})
target_link_libraries(core_packs PUBLIC core_config core_hooks core_model PRIVATE ${SODIUM_LIBRARY})

# transfer.hpp says why these are not part of the program.
add_library(transfer_objects OBJECT transfer/download.cpp transfer/untar.cpp)
target_include_directories(transfer_objects PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(transfer_objects PUBLIC fmt::fmt CURL::libcurl LibArchive::LibArchive)
target_compile_options(transfer_objects PRIVATE $<$<CONFIG:Release>:-O1>)

add_library(transfer MODULE transfer/entry.cpp)
target_link_libraries(transfer PRIVATE transfer_objects)
target_link_options(transfer PRIVATE LINKER:--no-undefined)
set_target_properties(transfer PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/sslrun)
add_dependencies(product transfer)
install(TARGETS transfer DESTINATION lib/sslrun)
