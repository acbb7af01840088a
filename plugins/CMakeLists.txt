add_custom_target(stock_hooks)

# Each stock hook is built from its own folder, on the SDK and the small headers beside this file.
foreach(hook IN ITEMS
    checkpoint
    collapse_check
    early_stop
    ema
    freeze
    grad_clip
    layer_stats
    lr_find
    lr_schedule
    metrics
    model_summary
    nan_check
    notify
    online_probe
    plateau
    profile
    progress
    report
    rollback
    schedule
    system_stats
    tensorboard
    time_limit
    upload)
  file(GLOB sources ${hook}/*.c ${hook}/*.cpp)
  sslrun_add_hook(${hook} ${sources})
  set_target_properties(${hook} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/sslrun/plugins)
  install(TARGETS ${hook} DESTINATION lib/sslrun/plugins)
  add_dependencies(product ${hook})
  add_dependencies(stock_hooks ${hook})
endforeach()

# These are all headers alone, so that each hook can go into a pack, where it may need only the system's libraries.
target_link_libraries(collapse_check PRIVATE Eigen3::Eigen)
target_link_libraries(lr_find PRIVATE nlohmann_json::nlohmann_json)
target_link_libraries(notify PRIVATE nlohmann_json::nlohmann_json)
target_link_libraries(online_probe PRIVATE Eigen3::Eigen)
target_link_libraries(profile PRIVATE nlohmann_json::nlohmann_json)
target_link_libraries(report PRIVATE Boost::headers stb)
target_link_libraries(tensorboard PRIVATE Boost::headers)
