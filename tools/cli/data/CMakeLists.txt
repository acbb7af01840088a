target_sources(ssl-run PRIVATE commands.cpp pack.cpp preview.cpp scan.cpp)
