add_library(core_models INTERFACE)
