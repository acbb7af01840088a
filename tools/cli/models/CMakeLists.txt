target_sources(ssl-run PRIVATE export.cpp)
