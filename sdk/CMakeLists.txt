include(CheckCXXSourceCompiles)
include(CMakePackageConfigHelpers)
include(cmake/sslrun-hook.cmake)

# In the checkout, hooks see the headers themselves, so that a message names the file to edit.
add_library(sslrun_sdk INTERFACE)
add_library(sslrun::sdk ALIAS sslrun_sdk)
target_include_directories(sslrun_sdk INTERFACE include ${PROJECT_BINARY_DIR}/include)

# `kit` lists the files of the author's kit, by their place in the build tree and in an installed one.
find_file(DLPACK_HEADER dlpack/dlpack.h REQUIRED)
set(kit
  include/sslrun/dlpack.h
  lib/cmake/sslrun/sslrun-config-version.cmake
  lib/cmake/sslrun/sslrun-torch.cmake
  lib/pkgconfig/sslrun.pc
  lib/pkgconfig/sslrun-testing.pc)
configure_file(${DLPACK_HEADER} ${PROJECT_BINARY_DIR}/include/sslrun/dlpack.h COPYONLY)
write_basic_package_version_file(${PROJECT_BINARY_DIR}/lib/cmake/sslrun/sslrun-config-version.cmake
  COMPATIBILITY AnyNewerVersion)
configure_file(cmake/sslrun.pc.in ${PROJECT_BINARY_DIR}/lib/pkgconfig/sslrun.pc @ONLY)
configure_file(cmake/sslrun-testing.pc.in ${PROJECT_BINARY_DIR}/lib/pkgconfig/sslrun-testing.pc @ONLY)

if(LibTorch_FOUND)
  add_library(sslrun_torch INTERFACE)
  add_library(sslrun::torch ALIAS sslrun_torch)
  target_link_libraries(sslrun_torch INTERFACE sslrun::sdk LibTorch::cpu)

  cmake_path(GET LibTorch_INCLUDE_DIR PARENT_PATH torch_folder)
  cmake_path(GET LibTorch_CPU_LIBRARY PARENT_PATH torch_libraries)
  cmake_path(RELATIVE_PATH torch_libraries BASE_DIRECTORY ${torch_folder})
  # The engine links, so LibTorch has the same std::string as this compiler with these flags.
  check_cxx_source_compiles("#include <string>\nint main() { static_assert(_GLIBCXX_USE_CXX11_ABI); }" HAS_CXX11_ABI)
  if(NOT HAS_CXX11_ABI)
    set(HAS_CXX11_ABI 0)
  endif()
  string(REGEX REPLACE "(.+)\\.(.+)" "-DSSLRUN_P_TORCH_MAJOR=\\1 -DSSLRUN_P_TORCH_MINOR=\\2"
    torch_flags ${LibTorch_VERSION})
  string(APPEND torch_flags " -D_GLIBCXX_USE_CXX11_ABI=${HAS_CXX11_ABI}")
  configure_file(cmake/sslrun-torch.pc.in ${PROJECT_BINARY_DIR}/lib/pkgconfig/sslrun-torch.pc @ONLY)
  list(APPEND kit lib/pkgconfig/sslrun-torch.pc)
endif()
configure_file(cmake/sslrun-torch.cmake.in ${PROJECT_BINARY_DIR}/lib/cmake/sslrun/sslrun-torch.cmake @ONLY)

macro(copy_file source place)
  add_custom_command(OUTPUT ${PROJECT_BINARY_DIR}/${place} DEPENDS ${source} COMMENT "Copying ${place}"
    COMMAND ${CMAKE_COMMAND} -E copy ${source} ${PROJECT_BINARY_DIR}/${place} VERBATIM)
  list(APPEND kit ${place})
endmacro()

# Watching the folders notices a new file. CONFIGURE_DEPENDS would too, but it gives every build something to do.
macro(copy_folder source place)
  file(GLOB_RECURSE entries LIST_DIRECTORIES true RELATIVE ${source} ${source}/*)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  list(FILTER entries EXCLUDE REGEX "(^|/)\\.|~$|\\.in$|__pycache__")
  foreach(entry IN LISTS entries)
    if(IS_DIRECTORY ${source}/${entry})
      set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source}/${entry})
    else()
      copy_file(${source}/${entry} ${place}/${entry})
    endif()
  endforeach()
  file(GLOB_RECURSE left_over RELATIVE ${PROJECT_BINARY_DIR} ${PROJECT_BINARY_DIR}/${place}/*)
  list(REMOVE_ITEM left_over ${kit})
  foreach(entry IN LISTS left_over)
    file(REMOVE ${PROJECT_BINARY_DIR}/${entry})
  endforeach()
endmacro()

copy_folder(${CMAKE_CURRENT_SOURCE_DIR}/include/sslrun include/sslrun)
copy_folder(${CMAKE_CURRENT_SOURCE_DIR}/cmake lib/cmake/sslrun)
copy_folder(${CMAKE_CURRENT_SOURCE_DIR}/templates share/sslrun/templates)
copy_folder(${CMAKE_CURRENT_SOURCE_DIR}/rust/src share/sslrun/rust/src)
copy_folder(${CMAKE_CURRENT_SOURCE_DIR}/python/sslrun lib/python/sslrun)
foreach(hook IN ITEMS mlflow wandb)
  copy_file(${PROJECT_SOURCE_DIR}/plugins/${hook}/${hook}_hook.py lib/sslrun/plugins/${hook}.py)
endforeach()
copy_file(${CMAKE_CURRENT_SOURCE_DIR}/rust/Cargo.toml share/sslrun/rust/Cargo.toml)
copy_folder(${PROJECT_SOURCE_DIR}/configs share/sslrun/configs)
copy_file(${PROJECT_SOURCE_DIR}/tools/fetch-fashion-mnist share/sslrun/fetch-fashion-mnist)
copy_file(${PROJECT_SOURCE_DIR}/tools/train.sbatch share/sslrun/train.sbatch)
set(completion ${PROJECT_SOURCE_DIR}/tools/cli/completion)
copy_file(${completion}/ssl-run.bash share/bash-completion/completions/ssl-run)
copy_file(${completion}/ssl-run.fish share/fish/vendor_completions.d/ssl-run.fish)
copy_file(${completion}/ssl-run.zsh share/zsh/site-functions/_ssl-run)

foreach(place IN LISTS kit)
  cmake_path(GET place PARENT_PATH folder)
  if(place MATCHES "/fetch-[^/]*$")
    install(PROGRAMS ${PROJECT_BINARY_DIR}/${place} DESTINATION ${folder})
  else()
    install(FILES ${PROJECT_BINARY_DIR}/${place} DESTINATION ${folder})
  endif()
endforeach()
list(TRANSFORM kit PREPEND ${PROJECT_BINARY_DIR}/)
add_custom_target(kit DEPENDS ${kit})
add_dependencies(product kit)
