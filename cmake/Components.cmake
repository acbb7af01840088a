# What the build reads from the lists of components, so that a new one needs no line in a CMakeLists.txt.
set(component_list ${PROJECT_SOURCE_DIR}/core/config/components.inc)
set(hook_header ${PROJECT_SOURCE_DIR}/sdk/include/sslrun/hook.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${component_list} ${hook_header})

# The sources of some folders, which are listed again when a file comes or goes. A glob with CONFIGURE_DEPENDS would run
# at every build, and tools/run could then not tell that there is nothing to do.
function(list_sources result)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  list(TRANSFORM ARGN APPEND /*.cpp OUTPUT_VARIABLE patterns)
  file(GLOB found ${patterns})
  set(${result} ${found} PARENT_SCOPE)
endfunction()

# methods/NAME.cpp, trunks/NAME.cpp and optim/NAME.cpp, which core/config and core/engine each have.
file(STRINGS ${component_list} component_sources REGEX "^(METHOD|TRUNK|OPTIMIZER)\\(")
list(TRANSFORM component_sources REPLACE "^METHOD\\((.*)\\).*" "methods/\\1.cpp")
list(TRANSFORM component_sources REPLACE "^TRUNK\\((.*)\\).*" "trunks/\\1.cpp")
list(TRANSFORM component_sources REPLACE "^OPTIMIZER\\((.*)\\).*" "optim/\\1.cpp")

# Sources include these as generated/NAME.
set(generated_root ${PROJECT_BINARY_DIR}/core)
function(generate name lines)
  list(JOIN lines "\n" text)
  string(REPLACE "<semicolon>" ";" text "${text}")
  file(CONFIGURE OUTPUT ${generated_root}/generated/${name} CONTENT "${text}\n")
endfunction()

file(STRINGS ${hook_header} services REGEX "^#define SSLRUN_HOST_")
set(service_line "^#define SSLRUN_HOST_([a-z0-9_]+) (\\(.*\\)), ([a-z0-9_]+)")
list(TRANSFORM services REPLACE "${service_line} +/\\* collective \\*/$" "add(\"host.\\1\\2->\\3\", true)<semicolon>")
list(TRANSFORM services REPLACE "${service_line}$" "add(\"host.\\1\\2->\\3\", false)<semicolon>")
if(services MATCHES "#define ([A-Za-z0-9_]+)")
  message(FATAL_ERROR "hook.h: expected ${CMAKE_MATCH_1} (TYPES), TYPE on one line, and after it at most /* collective */")
endif()
generate(host_services.inc "${services}")

list_sources(service_sources ${PROJECT_SOURCE_DIR}/core/train/services)
list(TRANSFORM service_sources REPLACE ".*/(.*)\\.cpp" "SERVICE_FILE(\\1)" OUTPUT_VARIABLE service_files)
list(REMOVE_ITEM service_files "SERVICE_FILE(host)")
generate(service_files.inc "${service_files}")

# add_module(NAME SOURCE... LINK LIBRARY...) builds lib/sslrun/NAME.so, which a run loads only if it needs those libraries.
function(add_module name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" LINK)
  add_library(${name} MODULE ${arg_UNPARSED_ARGUMENTS})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PRIVATE ${arg_LINK})
  target_link_options(${name} PRIVATE LINKER:--no-undefined)
  set_target_properties(${name} PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/sslrun)
  add_dependencies(product ${name})
  install(TARGETS ${name} DESTINATION lib/sslrun)
endfunction()
