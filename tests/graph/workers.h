// Runs an Example as a cluster would, with all its workers on one device.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/graph/program.h"
#include "gtest/gtest.h"
#include "tests/graph/example.h"

namespace lockstep::graph::test {

// An example's program. The inputs without rows lie end to end in one array, as
// a model's weights do. The example must outlive it.
struct Compiled {
  // Without `in_place`, replacements are outputs like any other.
  explicit Compiled(const Example& example, const CompileOptions& options = {},
                    bool in_place = true);

  const Example& example;
  std::string description;
  Bindings bindings;  // Its outputs are Example::Results().
  // The floats in each array, or in one of its rows.
  std::vector<Type> arrays;
  Program program;
};

struct Cluster {
  // Where one worker's lanes end and the next one's begin: bit i is for a cut
  // after lane i.
  int cuts = 0;
  int64_t chunk_rows = kMaxElements;
};

// Returns the values of Example::Results(). Memory holds NaN until a step
// writes to it. It fails the test if a worker writes outside its memory,
// changes an input that it should not, or ends with other bits than another.
std::vector<Floats> RunOn(Device& device, const Compiled& compiled,
                          const Cluster& cluster = {});

// The plainest way: the portable definitions, no fusion, nothing in place, one
// worker and one chunk.
std::vector<Floats> ReferenceResults(const Example& example);

// Whether RunOn() gives the very bits of `expected`.
testing::AssertionResult GivesBits(const std::vector<Floats>& expected,
                                   Device& device, const Compiled& compiled,
                                   const Cluster& cluster = {});

bool SameBits(absl::Span<const float> a, absl::Span<const float> b);

}  // namespace lockstep::graph::test
