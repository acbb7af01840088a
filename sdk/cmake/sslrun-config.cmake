# What find_package(sslrun) gives, from a build tree or an installed one, wherever it has been moved:
#
#   sslrun::sdk        the headers
#   sslrun::testing    the stand-in host of sslrun/testing.h
#   sslrun::torch      the headers and LibTorch, if that is found; with COMPONENTS torch, it must be
#   sslrun_add_hook    see sslrun-hook.cmake
#   sslrun_PROGRAM     the path of ssl-run
get_filename_component(_sslrun_root "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
set(sslrun_PROGRAM "${_sslrun_root}/bin/ssl-run")

if(NOT TARGET sslrun::sdk)
  add_library(sslrun::sdk INTERFACE IMPORTED)
  set_target_properties(sslrun::sdk PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES "${_sslrun_root}/include"
    INTERFACE_COMPILE_FEATURES "c_std_11;cxx_std_20")

  add_library(sslrun::testing SHARED IMPORTED)
  set_target_properties(sslrun::testing PROPERTIES
    IMPORTED_LOCATION "${_sslrun_root}/lib/libsslrun_testing.so"
    IMPORTED_SONAME libsslrun_testing.so
    INTERFACE_LINK_LIBRARIES "sslrun::sdk;m")
endif()

include("${CMAKE_CURRENT_LIST_DIR}/sslrun-hook.cmake")
unset(_sslrun_root)

include("${CMAKE_CURRENT_LIST_DIR}/sslrun-torch.cmake")
_sslrun_import_torch(_sslrun_problem)
if(_sslrun_problem AND sslrun_FIND_REQUIRED_torch)
  set(sslrun_FOUND FALSE)
  set(sslrun_NOT_FOUND_MESSAGE "${_sslrun_problem}")
endif()
unset(_sslrun_problem)
