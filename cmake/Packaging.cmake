# Makes the installed tree one that can be moved, and packs it as an archive. docs/guides/install.md says how both are used.
option(SSLRUN_BUNDLE "Install the libraries that ssl-run needs, LibTorch among them, in lib/sslrun/runtime" ON)

# A binary of `product` is built at its place in the installed tree, so its folder gives the way to the libraries.
set(binaries "")
get_target_property(parts product MANUALLY_ADDED_DEPENDENCIES)
foreach(part IN LISTS parts)
  get_target_property(type ${part} TYPE)
  if(type STREQUAL EXECUTABLE)
    get_target_property(folder ${part} RUNTIME_OUTPUT_DIRECTORY)
  elseif(type MATCHES "^(SHARED|MODULE)_LIBRARY$")
    get_target_property(folder ${part} LIBRARY_OUTPUT_DIRECTORY)
  else()
    continue()
  endif()
  if(NOT folder)
    message(FATAL_ERROR "${part} is part of the product, so its output folder must be its place in an installed tree")
  endif()
  list(APPEND binaries $<TARGET_FILE:${part}>)
  # Left to itself, CMake reserves room for the installed path with empty entries, which search the working folder.
  file(RELATIVE_PATH runtime ${folder} ${PROJECT_BINARY_DIR}/lib/sslrun/runtime)
  set_target_properties(${part} PROPERTIES
    BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN/${runtime} INSTALL_RPATH_USE_LINK_PATH ON)
endforeach()

if(SSLRUN_BUNDLE)
  # These stand for what is compiled in, and so has no library to be known by.
  find_file(BOOST_HEADER boost/version.hpp REQUIRED HINTS ${Boost_INCLUDE_DIRS})
  get_target_property(json_folders nlohmann_json::nlohmann_json INTERFACE_INCLUDE_DIRECTORIES)
  find_file(JSON_HEADER nlohmann/json.hpp REQUIRED HINTS ${json_folders})
  get_target_property(eigen_folders Eigen3::Eigen INTERFACE_INCLUDE_DIRECTORIES)
  find_file(EIGEN_HEADER Eigen/Eigenvalues REQUIRED HINTS ${eigen_folders})
  set(compiled_in ${BOOST_HEADER} ${DLPACK_HEADER} ${EIGEN_HEADER} ${JSON_HEADER} ${TAR_LIBRARY}
    ${PROJECT_SOURCE_DIR}/third_party/stb/stb_image_write.h)
  install(CODE "
    set(build \"${PROJECT_BINARY_DIR}\")
    set(binaries \"${binaries}\")
    set(headers \"${compiled_in}\")
    set(CMAKE_OBJDUMP \"${CMAKE_OBJDUMP}\")")
  install(SCRIPT ${CMAKE_CURRENT_LIST_DIR}/BundleRuntime.cmake)
endif()

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_FILE_NAME ${PROJECT_NAME}-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/RefuseGpl.cmake)
include(CPack)
