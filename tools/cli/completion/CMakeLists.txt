target_sources(cli PRIVATE candidates.cpp shells.cpp)
