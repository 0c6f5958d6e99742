add_library(common_kernels
  cpu/cpu_device.cc
  cpu/elementwise.cc
  cpu/gru.cc
  cpu/images.cc
  cpu/lookups.cc
  cpu/lstm.cc
  cpu/matmul.cc
  cpu/matmul_block.cc
  cpu/normalization.cc
  cpu/thread_pool.cc
  devices.cc)
target_link_libraries(common_kernels
  PUBLIC lockstep_options
  PRIVATE hwy::hwy)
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

if(LOCKSTEP_CUDA)
  add_library(lockstep_cuda STATIC
    cuda/cuda_device.cc
    cuda/elementwise.cu
    cuda/graphs.cc
    cuda/images.cu
    cuda/matmul/matmul.cu
    cuda/lstm/resident_lstm.cu
    cuda/softmax.cu
    cuda/lstm/stepwise_lstm.cu
    cuda/matmul/tiles.cc
    cuda/matmul/weight_gradient.cu)
  target_link_libraries(lockstep_cuda PUBLIC lockstep_options CUDA::cudart_static)
  # Every operation rounds as IEEE 754 says, and only fmaf is fused.
  target_compile_options(lockstep_cuda PRIVATE
    "$<$<COMPILE_LANGUAGE:CUDA>:--fmad=false;--ftz=false;--prec-div=true;--prec-sqrt=true>"
    "$<$<COMPILE_LANGUAGE:CUDA>:--extended-lambda>")
  target_link_libraries(common_kernels PRIVATE lockstep_cuda)
  set_property(SOURCE devices.cc APPEND PROPERTY COMPILE_DEFINITIONS LOCKSTEP_CUDA)
endif()
