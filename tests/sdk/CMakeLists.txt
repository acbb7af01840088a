# These tests use the kit as an author does: from a shell, with the system's own compilers. Each function test_NAME of a
# script is one test.
function(add_script_tests suite script)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${script})
  file(STRINGS ${script} definitions REGEX "^test_[a-z0-9_]+\\(\\)")
  foreach(definition IN LISTS definitions)
    string(REGEX REPLACE "^test_([a-z0-9_]+).*" "\\1" name "${definition}")
    add_test(NAME ${suite}.${name}
      COMMAND ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/run ${PROJECT_BINARY_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${name})
    set_tests_properties(${suite}.${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 900 LABELS sdk)
  endforeach()
endfunction()

add_script_tests(SdkAbi abi.sh)
add_script_tests(SdkDocs docs.sh)
add_script_tests(SdkInstall install.sh)
add_script_tests(SdkMistakes mistakes.sh)
add_script_tests(SdkRust rust.sh)
add_script_tests(SdkSurface surface.sh)
add_script_tests(SdkTemplates templates.sh)

if(SSLRUN_ENGINE)
  # The build compiles it, so that ccache spares most runs LibTorch's headers.
  sslrun_add_hook(with_torch hooks/with_torch.cpp)
  target_link_libraries(with_torch PRIVATE sslrun::torch)
  target_compile_options(with_torch PRIVATE -O0)
  add_script_tests(SdkTorch torch.sh)
endif()
