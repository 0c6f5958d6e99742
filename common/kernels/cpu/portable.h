// Runs the portable definition of a kernel that the CPU has no tuned code for.
#pragma once

#include "common/kernels/cpu/thread_pool.h"
#include "common/kernels/kernel.h"

namespace lockstep::cpu {

// The definition is compiled for each instruction set, whose vectors the
// compiler may use as long as it reorders and fuses nothing.
void RunPortable(ThreadPool& pool, const Kernel& kernel);

}  // namespace lockstep::cpu
