target_sources(ssl-run PRIVATE candidates.cpp shells.cpp)
