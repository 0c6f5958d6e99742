// Lets the CPU and the CUDA back end share one definition of a function.
#pragma once

// Marks a function that both the CPU and the CUDA back end compile.
#ifdef __CUDACC__
#define LOCKSTEP_PORTABLE __host__ __device__ inline
#else
#define LOCKSTEP_PORTABLE inline
#endif
