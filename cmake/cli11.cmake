# CLI11 is packaged as headers only. This compiles its functions once, and not
# in each file that declares a flag. Optimizing them would gain nothing.
file(GLOB definitions ${CLI11_DIR}/../../../include/CLI/impl/*_inl.hpp)
list(TRANSFORM definitions REPLACE ".*/" "#include <CLI/impl/")
list(JOIN definitions ">\n" definitions)
file(CONFIGURE OUTPUT cli11.cc CONTENT "#include <CLI/CLI.hpp>\n@definitions@>\n" @ONLY)

add_library(cli11 STATIC ${PROJECT_BINARY_DIR}/cli11.cc)
target_link_libraries(cli11 PUBLIC CLI11::CLI11)
target_compile_definitions(cli11 PUBLIC CLI11_COMPILE)
target_compile_options(cli11 PRIVATE -O0)
