target_sources(ssl-run PRIVATE commands.cpp)
