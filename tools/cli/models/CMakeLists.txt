target_sources(cli PRIVATE commands.cpp compare.cpp compare_page.cpp embed.cpp eval.cpp export.cpp)
target_link_libraries(cli PRIVATE core_inference)
