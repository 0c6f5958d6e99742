# What `cmake --install` installs. `./dev package` adds the libraries to the same files.
set(programs lockstep lockstep-coordinator lockstep-worker)
# Installed programs go on using the libraries that they were built with.
set_target_properties(${programs} liblockstep PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS ${programs} DESTINATION bin)

# The C API, for find_package(lockstep).
include(CMakePackageConfigHelpers)
install(TARGETS liblockstep EXPORT lockstep DESTINATION lib)
install(FILES client/library/include/lockstep.h DESTINATION include)
install(EXPORT lockstep NAMESPACE lockstep:: FILE lockstep-config.cmake DESTINATION lib/cmake/lockstep)
write_basic_package_version_file(lockstep-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/lockstep-config-version.cmake DESTINATION lib/cmake/lockstep)
install(DIRECTORY examples/c DESTINATION share/lockstep/examples
  FILES_MATCHING PATTERN *.c PATTERN CMakeLists.txt PATTERN build EXCLUDE)

install(DIRECTORY deploy/systemd/ DESTINATION lib/systemd/system)
install(FILES deploy/Containerfile DESTINATION share/lockstep)
# Only YAML, because these folders are where someone who tries them leaves keys and models.
install(DIRECTORY deploy/kubernetes deploy/prometheus examples DESTINATION share/lockstep
  FILES_MATCHING PATTERN *.yaml PATTERN *.yml
  PATTERN credentials EXCLUDE PATTERN .lockstep EXCLUDE)
install(FILES deploy/kubernetes/.gitignore DESTINATION share/lockstep/kubernetes)
install(FILES README.md CHANGELOG.md CONTRIBUTING.md DESTINATION share/doc/lockstep)
install(DIRECTORY docs DESTINATION share/doc/lockstep)

function(install_completion shell file)
  install(CODE "
    set(installed \"\${CMAKE_INSTALL_PREFIX}/share/${file}\")
    set(written \"\$ENV{DESTDIR}\${installed}\")
    cmake_path(GET written PARENT_PATH folder)
    file(MAKE_DIRECTORY \"\${folder}\")
    execute_process(COMMAND \"$<TARGET_FILE:lockstep>\" completion ${shell}
      OUTPUT_FILE \"\${written}\" COMMAND_ERROR_IS_FATAL ANY)
    list(APPEND CMAKE_INSTALL_MANIFEST_FILES \"\${installed}\")")
endfunction()
install_completion(bash bash-completion/completions/lockstep)
install_completion(fish fish/vendor_completions.d/lockstep.fish)
install_completion(zsh zsh/site-functions/_lockstep)
