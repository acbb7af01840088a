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

add_library(core_runtime STATIC
  hooks/dispatch.cpp hooks/loss_term.cpp hooks/manifest.cpp hooks/maths.cpp hooks/method.cpp hooks/runtime.cpp
  hooks/table.cpp hooks/tensor_table.cpp hooks/values.cpp)
target_link_libraries(core_runtime PUBLIC core_base sslrun::sdk)

add_library(core_linker STATIC
  hooks/catalog.cpp hooks/choose.cpp hooks/elf.cpp hooks/link.cpp hooks/load.cpp hooks/order.cpp)
target_link_libraries(core_linker PUBLIC core_runtime PRIVATE Boost::headers ${CMAKE_DL_LIBS})
target_compile_definitions(core_linker PRIVATE BOOST_DLL_USE_STD_FS)

# It carries its own C++ library, so that a test built by any compiler can link it.
add_library(sslrun_testing SHARED testing/c_interface.cpp testing/stand_in.cpp)
target_link_libraries(sslrun_testing PRIVATE core_runtime INTERFACE sslrun::sdk)
target_link_options(sslrun_testing PRIVATE
  -static-libstdc++ LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/testing/exports.map)
set_target_properties(sslrun_testing PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
install(TARGETS sslrun_testing DESTINATION lib)
add_dependencies(product sslrun_testing)

if(SSLRUN_ENGINE)
  add_subdirectory(engine)
endif()
