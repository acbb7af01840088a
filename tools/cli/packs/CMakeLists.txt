target_sources(ssl-run PRIVATE build.cpp commands.cpp installed.cpp keys.cpp trust.cpp)
set_source_files_properties(build.cpp TARGET_DIRECTORY ssl-run
  PROPERTIES COMPILE_DEFINITIONS SSLRUN_VERSION="${PROJECT_VERSION}")
