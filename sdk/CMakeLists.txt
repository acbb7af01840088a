find_file(DLPACK_HEADER dlpack/dlpack.h REQUIRED)
configure_file(${DLPACK_HEADER} ${PROJECT_BINARY_DIR}/include/sslrun/dlpack.h COPYONLY)

add_library(sslrun_sdk INTERFACE)
add_library(sslrun::sdk ALIAS sslrun_sdk)
target_include_directories(sslrun_sdk INTERFACE include ${PROJECT_BINARY_DIR}/include)

# sslrun_add_hook(NAME SOURCE...) builds NAME.so, which exports nothing but the entry point.
function(sslrun_add_hook name)
  add_library(${name} MODULE ${ARGN})
  set_target_properties(${name} PROPERTIES PREFIX "")
  target_link_libraries(${name} PRIVATE sslrun::sdk m)
  target_link_options(${name} PRIVATE LINKER:--version-script=${CMAKE_CURRENT_FUNCTION_LIST_DIR}/cmake/hook.map LINKER:-z,defs)
endfunction()
