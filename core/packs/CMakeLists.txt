add_library(core_packs INTERFACE)
