target_sources(ssl-run PRIVATE build.cpp build_data.cpp commands.cpp installed.cpp keys.cpp trust.cpp)
