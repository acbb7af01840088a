target_sources(cli PRIVATE build.cpp build_data.cpp commands.cpp installed.cpp keys.cpp trust.cpp)
