# Messages, files, typed keys and tensor views. It needs no library but the C++ one, so the stand-in host can embed it.
add_library(core_base STATIC
  config/keys.cpp config/node.cpp
  files/files.cpp files/places.cpp
  report/problems.cpp report/text.cpp
  tensors/view.cpp)
target_include_directories(core_base PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(core_base PUBLIC fmt::fmt-header-only)

add_library(core_config STATIC config/components.cpp config/layers.cpp config/settings.cpp config/yaml.cpp)
target_link_libraries(core_config PUBLIC core_base PRIVATE yaml-cpp::yaml-cpp)

if(SSLRUN_ENGINE)
  add_subdirectory(engine)
endif()
