# What the plan and the engine both need.
add_core_library(core_models architecture.cpp check.cpp weights.cpp)
target_link_libraries(core_models PUBLIC core_config core_store)

# The host's side of export, eval and embed.
add_core_library(core_features features.cpp frozen_trunk.cpp loading_code.cpp progress.cpp)
target_link_libraries(core_features PUBLIC core_models core_task)
