// Counts the calls of operator new, which this file's source replaces for the
// whole test program.
#pragma once

#include <cstdint>

namespace lockstep::graph::test {

// On all threads, since the program started.
int64_t AllocationCount();

}  // namespace lockstep::graph::test
