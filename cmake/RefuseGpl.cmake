# Run by CPack before it makes the archive. People pass an archive on, and one library under the GPL would bind them to
# offer the source of everything in it. A tree that is only installed binds nobody, so `cmake --install` merely warns.
cmake_policy(VERSION 3.25)

file(GLOB_RECURSE indexes "${CPACK_TEMPORARY_DIRECTORY}/index.txt")
list(FILTER indexes INCLUDE REGEX "/share/sslrun/licenses/index.txt$")
foreach(index IN LISTS indexes)
  file(STRINGS "${index}" lines REGEX ", UNDER THE GPL")
  if(lines)
    list(JOIN lines "\n  " lines)
    message(FATAL_ERROR "The archive would carry libraries under the GPL, expected none:\n  ${lines}\n"
      "Build in the conda environment of environment.yml, which has none, or bundle nothing, with -DSSLRUN_BUNDLE=OFF.")
  endif()
endforeach()
