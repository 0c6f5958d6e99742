# Each source folder is one library, and may include only the folders that it
# uses, directly or through others. A folder can use only those declared before
# it, so the includes can never form a cycle.

# lockstep_folder(FOLDER [USES folders...] [LINKS libraries...] [HOT] [NO_PROTOBUF] [REGISTERS])
#
# Makes a library of the .cc files in FOLDER and its subfolders. The library of
# common/data/csv is the target common_data_csv.
#
#   USES         the folders that it includes, from the project's root
#   LINKS        other people's libraries
#   HOT          it runs for every cell, row or step, so it is fully optimized
#   NO_PROTOBUF  it needs neither the messages nor their precompiled header
#   REGISTERS    its files register themselves, so the linker must keep those that nothing calls
function(lockstep_folder folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "HOT;NO_PROTOBUF;REGISTERS" "" "USES;LINKS")
  cmake_path(ABSOLUTE_PATH folder NORMALIZE)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cc)
  lockstep_target_of(${folder} target)
  add_library(${target} STATIC ${sources})
  set_target_properties(${target} PROPERTIES LOCKSTEP_REGISTERS ${arg_REGISTERS})
  lockstep_one_unit(${target})
  target_link_libraries(${target} PUBLIC lockstep_options ${arg_LINKS})
  if(arg_HOT)
    # The second flag vectorizes loops of unknown length, which -O2 leaves scalar.
    target_compile_options(${target} PRIVATE "$<$<CONFIG:Release>:-O2;-fvect-cost-model=dynamic>")
  endif()
  if(NOT arg_NO_PROTOBUF)
    target_link_libraries(${target} PUBLIC proto_messages)
    lockstep_share_headers(${target} ${arg_HOT})
  endif()
  lockstep_uses(${folder} ${arg_USES})
endfunction()

# A precompiled header serves only one level of optimization. The messages make
# one for the cold folders, and the first hot folder makes one for the others.
function(lockstep_share_headers target hot)
  get_property(first_hot GLOBAL PROPERTY LOCKSTEP_FIRST_HOT)
  if(NOT hot)
    target_precompile_headers(${target} REUSE_FROM proto_messages)
  elseif(first_hot)
    target_precompile_headers(${target} REUSE_FROM ${first_hot})
  else()
    target_precompile_headers(${target} PRIVATE ${shared_headers})
    set_property(GLOBAL PROPERTY LOCKSTEP_FIRST_HOT ${target})
  endif()
endfunction()

# Compiles the target's files together, so that they share one parse of the
# headers and one copy of each template. Names in their anonymous namespaces
# must therefore differ.
function(lockstep_one_unit target)
  set_target_properties(${target} PROPERTIES
    UNITY_BUILD ${LOCKSTEP_UNITY} UNITY_BUILD_BATCH_SIZE 0 UNITY_BUILD_RELOCATABLE ON)
endfunction()

# Links the target of `folder` to those of the folders that follow, and has the
# build refuse an include of any other.
function(lockstep_uses folder)
  lockstep_target_of(${folder} target)
  cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE allowed)
  foreach(used ${ARGN})
    lockstep_target_of(${PROJECT_SOURCE_DIR}/${used} library)
    if(NOT TARGET ${library})
      message(FATAL_ERROR "${folder} uses ${used}, which is not declared before it")
    endif()
    get_target_property(registers ${library} LOCKSTEP_REGISTERS)
    if(registers)
      target_link_libraries(${target} PUBLIC "$<LINK_LIBRARY:WHOLE_ARCHIVE,${library}>")
    else()
      target_link_libraries(${target} PUBLIC ${library})
    endif()
    get_target_property(inherited ${library} LOCKSTEP_MAY_INCLUDE)
    list(APPEND allowed ${inherited})
  endforeach()
  list(REMOVE_DUPLICATES allowed)
  set_target_properties(${target} PROPERTIES LOCKSTEP_MAY_INCLUDE "${allowed}")

  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${folder}/*.cc ${folder}/*.h ${folder}/*.cu ${folder}/*.cuh)
  set(script ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/check_includes.cmake)
  add_custom_command(OUTPUT ${target}.includes
    COMMAND ${CMAKE_COMMAND} "-DFILES=${files}" "-DALLOWED=${allowed}" -P ${script}
    COMMAND ${CMAKE_COMMAND} -E touch ${target}.includes
    DEPENDS ${files} ${script}
    COMMENT "Checking the includes of ${target}"
    VERBATIM)
  target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${target}.includes)
endfunction()

function(lockstep_target_of folder result)
  cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
  string(REPLACE / _ name ${folder})
  set(${result} ${name} PARENT_SCOPE)
endfunction()

# A program is the main.cc of its folder, and lands in bin/.
function(lockstep_program name library)
  add_executable(${name} main.cc)
  target_link_libraries(${name} PRIVATE ${library})
  target_compile_options(${name} PRIVATE -O0)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  add_dependencies(programs ${name})
endfunction()
