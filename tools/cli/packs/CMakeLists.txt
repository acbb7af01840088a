target_sources(ssl-run PRIVATE build.cpp commands.cpp installed.cpp keys.cpp trust.cpp)
