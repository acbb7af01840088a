target_sources(ssl-run PRIVATE commands.cpp compare.cpp compare_page.cpp embed.cpp eval.cpp export.cpp)
target_link_libraries(ssl-run PRIVATE core_inference)
