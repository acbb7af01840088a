# sslrun_add_hook(NAME SOURCE...) builds NAME.so, which exports nothing but the entry point. A symbol that no library
# defines fails this link, and not the start of a run.
function(sslrun_add_hook name)
  set(exports "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/hook.map")
  add_library(${name} MODULE ${ARGN})
  set_target_properties(${name} PROPERTIES PREFIX "" LINK_DEPENDS "${exports}")
  target_link_libraries(${name} PRIVATE sslrun::sdk m)
  # LINKER: would split the path at a comma.
  target_link_options(${name} PRIVATE "SHELL:-Xlinker \"--version-script=${exports}\"" LINKER:-z,defs)
endfunction()
