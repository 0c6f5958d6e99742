file(GLOB sources CONFIGURE_DEPENDS *.cc cpu/*.cc)
add_library(common_kernels ${sources})
target_link_libraries(common_kernels
  PUBLIC lockstep_options
  PRIVATE hwy::hwy hwy::hwy_contrib)
target_compile_options(common_kernels PRIVATE -O3)
lockstep_uses(${CMAKE_CURRENT_SOURCE_DIR} common/base)

# Targets that would add build time and no instruction that the kernels use,
# and those whose vectors have no size at compile time or fewer than four floats.
set(disabled_targets
  HWY_SSSE3 HWY_AVX3_DL HWY_AVX3_ZEN4 HWY_AVX3_SPR HWY_AVX10_2 HWY_NEON_BF16
  HWY_ALL_SVE HWY_RVV HWY_SCALAR)
list(JOIN disabled_targets "|" disabled_targets)
target_compile_definitions(common_kernels PRIVATE
  "HWY_DISABLED_TARGETS=(${disabled_targets})")

# The self-test's cases run once, so they get less optimization and one unit.
file(GLOB sources CONFIGURE_DEPENDS self_test/*.cc)
add_library(kernel_self_test OBJECT ${sources})
lockstep_one_unit(kernel_self_test)
target_link_libraries(kernel_self_test PRIVATE lockstep_options)
target_sources(common_kernels PRIVATE $<TARGET_OBJECTS:kernel_self_test>)

if(LOCKSTEP_CUDA)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS cuda/*.cc cuda/*.cu)
  add_library(lockstep_cuda STATIC ${sources})
  target_link_libraries(lockstep_cuda PUBLIC lockstep_options)
  # CMake links the compiler's own runtime. CUDA::cudart_static can be another toolkit's.
  target_include_directories(lockstep_cuda SYSTEM PUBLIC ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
  # Every operation rounds as IEEE 754 says, and only fmaf is fused.
  target_compile_options(lockstep_cuda PRIVATE
    "$<$<COMPILE_LANGUAGE:CUDA>:--fmad=false;--ftz=false;--prec-div=true;--prec-sqrt=true>"
    "$<$<COMPILE_LANGUAGE:CUDA>:--extended-lambda>")
  # A portable definition that calls a host function would otherwise only get a warning.
  target_compile_options(lockstep_cuda PRIVATE
    "$<$<COMPILE_LANGUAGE:CUDA>:--Werror=cross-execution-space-call>")
  target_link_libraries(common_kernels PRIVATE lockstep_cuda)
  set_property(SOURCE devices.cc APPEND PROPERTY COMPILE_DEFINITIONS LOCKSTEP_CUDA)
endif()
