# Each file starts a cluster of its own. They mostly sleep, so they go first.
foreach(name IN ITEMS batch preemption steps)
  add_test(NAME Slurm.${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run ${PROJECT_BINARY_DIR} test_${name}.py)
  set_tests_properties(Slurm.${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 1500 LABELS python COST 100)
endforeach()
