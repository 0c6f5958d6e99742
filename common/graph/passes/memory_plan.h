// The last pass: it gives every value an address. Values whose lifetimes do not
// overlap share memory, and an output is written straight to its array wherever
// that is safe.
#pragma once

#include <cstdint>

#include "common/graph/passes/fusion.h"

namespace lockstep::graph {

// `cache_floats` is as in CompileOptions.
Program PlanMemory(const Schedule& schedule, FusedParts parts,
                   int64_t cache_floats);

}  // namespace lockstep::graph
