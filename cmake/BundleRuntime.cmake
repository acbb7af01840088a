# Run by `cmake --install`: copies the libraries that the `binaries` of `build` need into lib/sslrun/runtime, and
# their licences, with those of `headers`, into share/sslrun/licenses.
cmake_policy(VERSION 3.25)

# A wheel takes LibTorch, and the OpenMP runtime that it must share, from torch's own.
set(from_torch "")
if(DEFINED ENV{SSLRUN_WITHOUT_LIBTORCH})
  set(from_torch "^lib(torch|c10|gomp|cudart)")
endif()

# glibc and the GPU's driver must be the machine's own. So is a system's C++ library, which its compiler's hooks need.
file(GET_RUNTIME_DEPENDENCIES
  MODULES ${binaries}
  RESOLVED_DEPENDENCIES_VAR libraries
  CONFLICTING_DEPENDENCIES_PREFIX ambiguous
  PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|dl|m|mvec|pthread|resolv|rt|util|cuda)\\.so" "^libnvidia-" ${from_torch}
  POST_EXCLUDE_REGEXES "^(/usr)?/lib.*/lib(stdc\\+\\+|gcc_s)\\.so")

# Of several copies, the system's comes last: a library that brings its own was built against that one.
foreach(name IN LISTS ambiguous_FILENAMES)
  set(copies ${ambiguous_${name}})
  list(FILTER copies EXCLUDE REGEX "^(/usr)?/lib")
  list(APPEND copies ${ambiguous_${name}})
  list(GET copies 0 copy)
  list(APPEND libraries "${copy}")
endforeach()

# MKL opens the kernels for the CPU at hand by name, so no binary lists them.
foreach(library IN LISTS libraries)
  if(library MATCHES "^(.*)/libmkl_core(\\.so.*)$")
    set(suffix "${CMAKE_MATCH_2}")
    file(GLOB kernels "${CMAKE_MATCH_1}/libmkl_*${suffix}")
    list(FILTER kernels INCLUDE REGEX "/libmkl_(vml_[^/]*|avx[^/]*|mc[^/]*|def[^/]*)$")
    list(APPEND libraries ${kernels})
  endif()
endforeach()

# Links stay links: libgomp.so.1 may be libomp.so, and two copies would be two pools of threads.
file(INSTALL ${libraries} DESTINATION "${CMAKE_INSTALL_PREFIX}/lib/sslrun/runtime"
  FOLLOW_SYMLINK_CHAIN USE_SOURCE_PERMISSIONS MESSAGE_NEVER)

include(${CMAKE_CURRENT_LIST_DIR}/BundleLicences.cmake)
bundle_licences("${CMAKE_INSTALL_PREFIX}/share/sslrun/licenses" ${libraries} ${headers})

# The installed binaries look there, and no longer in the build's environment.
foreach(binary IN LISTS binaries)
  cmake_path(GET binary PARENT_PATH folder)
  file(RELATIVE_PATH runtime "${folder}" "${build}/lib/sslrun/runtime")
  file(RELATIVE_PATH place "${build}" "${binary}")
  file(RPATH_SET FILE "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/${place}" NEW_RPATH "$ORIGIN/${runtime}")
endforeach()
