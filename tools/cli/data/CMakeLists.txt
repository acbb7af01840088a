target_sources(cli PRIVATE commands.cpp pack.cpp preview.cpp scan.cpp)
