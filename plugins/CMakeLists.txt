# Each stock hook is built from its own folder, on the SDK alone.
foreach(hook IN ITEMS
    checkpoint
    lr_schedule
    metrics
    nan_check
    progress)
  file(GLOB sources ${hook}/*.c ${hook}/*.cpp)
  sslrun_add_hook(${hook} ${sources})
  set_target_properties(${hook} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/sslrun/plugins)
  install(TARGETS ${hook} DESTINATION lib/sslrun/plugins)
  add_dependencies(product ${hook})
endforeach()
