function(add_marker file name mark)
  add_test_hook(${file} marker.c NAME="${name}" MARK=${mark})
  target_link_options(hook_${file} PRIVATE LINKER:--no-as-needed)
endfunction()

add_marker(marker marker 1)
add_marker(marker_2 marker 2)
add_marker(second second 7)
add_test_hook(lookup lookup.c)
add_marker(meddler meddler 0)
target_compile_definitions(hook_meddler PRIVATE MEDDLES)
target_link_libraries(hook_meddler PRIVATE ${CMAKE_DL_LIBS})

# The ways in which a library can bring in another. The second neighbour has the name of a system library.
foreach(name IN ITEMS neighbour util)
  add_library(neighbour_${name} SHARED neighbour.c)
  set_target_properties(neighbour_${name} PROPERTIES
    OUTPUT_NAME ${name} SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/hook-files/neighbours)
endforeach()
foreach(way IN ITEMS needs filter auxiliary runpath)
  add_marker(marker_${way} marker 1)
endforeach()
target_link_libraries(hook_marker_needs PRIVATE neighbour_neighbour)
target_link_libraries(hook_marker_runpath PRIVATE neighbour_util)
target_link_options(hook_marker_filter PRIVATE LINKER:--filter=libneighbour.so.1)
target_link_options(hook_marker_auxiliary PRIVATE LINKER:--auxiliary=libneighbour.so.1)

# The guide builds these with the system's compilers. Here they get the build's warnings, and the linters.
add_test_hook(audit ${PROJECT_SOURCE_DIR}/examples/team/audit.cpp)
add_test_hook(loss_limit ${PROJECT_SOURCE_DIR}/examples/team/loss_limit.c)
get_directory_property(hooks BUILDSYSTEM_TARGETS)

find_package(LibArchive REQUIRED)
add_tests(packs_tests
  build_test.cpp files_test.cpp formats_test.cpp install_test.cpp policy_test.cpp refusal_test.cpp run_test.cpp
  targets.cpp team.cpp
  LINK test_support core_packs transfer_objects LibArchive::LibArchive rapidcheck)
add_dependencies(packs_tests product test_hooks ${hooks})

add_script_tests(PackGuide guide.sh)
