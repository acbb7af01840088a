add_core_library(core_ranks crew.cpp diagnosis.cpp launcher.cpp meeting.cpp place.cpp store_process.cpp watch.cpp)
target_link_libraries(core_ranks PUBLIC core_store)
