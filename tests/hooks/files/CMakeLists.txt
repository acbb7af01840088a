foreach(fault IN ITEMS
    bad_default changes_outputs crashes_when_loaded impossible_order loss_without_on_loss missing_export
    misspelt_event misspelt_provider misspelt_service needed_field needs_nobody never_runs never_writes newer_abi
    no_entry_point no_manifest null_function null_table optional_other_signature other_libtorch other_manifest other_signature ping
    pong reserved_option second_provider selects_nothing service_other_signature short_table state_without_functions
    stray_symbol unknown_fields unknown_knob unresolved_symbol writes_loss)
  # Without the link flags of sslrun_add_hook, which would catch some of these faults.
  add_library(hook_${fault} MODULE by_hand.c)
  target_link_libraries(hook_${fault} PRIVATE sslrun::sdk)
  target_compile_definitions(hook_${fault} PRIVATE ${fault} NAME="${fault}")
  set_target_properties(hook_${fault} PROPERTIES
    PREFIX "" OUTPUT_NAME ${fault} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/hook-files)
endforeach()

foreach(variant IN ITEMS counter divides_by_zero external forgets_state rejects_state static_count unsaved_member)
  add_test_hook(${variant} counter.c ${variant} VERSION=1 OLDEST=1)
endforeach()
add_test_hook(counter_migrating counter.c VERSION=2 OLDEST=1)
add_test_hook(counter_incompatible counter.c VERSION=2 OLDEST=2)

add_test_hook(misbehave misbehave.c)
target_link_libraries(hook_misbehave PRIVATE Threads::Threads)
add_test_hook(rarely rarely.c)
# A cached object would name the folder in which it was first compiled.
set_target_properties(hook_rarely PROPERTIES C_COMPILER_LAUNCHER "")
target_compile_options(hook_rarely PRIVATE -g)
add_test_hook(script script.cpp)
add_test_hook(thrower thrower.cpp)

get_directory_property(hooks BUILDSYSTEM_TARGETS)
add_custom_target(test_hooks DEPENDS ${hooks})
