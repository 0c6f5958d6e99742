// Compiles a graph into a list of kernel launches with fixed places in memory.
// The passes are in passes/, and executor.h runs the result.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/graph/graph.h"
#include "common/graph/op.h"

namespace lockstep::graph {

// Puts a value into one of the arrays that the program's caller owns. One with
// rows has its array to itself.
struct Binding {
  Value value;
  int array = 0;
  int64_t offset = 0;
};

struct Bindings {
  std::vector<Binding> inputs;
  // An output without rows may take the very place of an input, which is how
  // weights are updated. Every node still sees the input's old value, which
  // only Program::after changes. An input that is replaced in this way cannot
  // be an output itself.
  std::vector<Binding> outputs;
};

// Neither option changes a bit.
struct CompileOptions {
  bool fuse = true;
  // About how much a core's second-level cache holds for a Group, or 0 for no
  // groups.
  int64_t cache_floats = 1 << 17;
};

struct Address {
  enum Space {
    kArray,  // One of the caller's.
    kFixed,  // The part of the workspace for values without rows.
    kRows,   // The part for values with rows, where offsets are for one row.
    kGroup,  // Likewise, within the part that its step's Group has.
    kSums,   // The lane sums that are added after the rows' work.
    kStatistics,  // Those of the exchange whose number is `array`.
  };
  Space space = kArray;
  int array = 0;
  int64_t offset = 0;
  // From one row to the next, or 0 if it has none.
  int64_t row_floats = 0;
};

// One node, or several that are fused.
struct Step {
  std::string name;  // Its ops, as in "matmul+add+relu".
  Launcher launch;
  std::vector<Address> in;
  std::vector<Address> out;
  // Whether it works on totals, and so runs once however many rows there are.
  bool on_totals = false;
  // If it reads or writes packed tokens, their place in Program::token_lengths.
  int packing = -1;
  // Whether it is the first such step. Its second input then has the lengths.
  bool counts_tokens = false;
};

// Some consecutive steps of the rows, whose weights are small. On a CPU, each
// core takes a few rows through all of them, and then the next few. So the
// values between the steps stay in its cache, and no core waits for another.
struct Group {
  size_t begin = 0;  // Among Program::rows.
  size_t end = 0;
  int64_t rows = 1;  // How many fit in a cache.
  // Where a row has the values that no step outside the group needs.
  int64_t offset = 0;
  int64_t row_floats = 0;
  // Its steps' part of the lane sums. It has no statistics.
  int64_t first_sum = 0;
  int64_t sum_floats = 0;
};

// A point among the rows' steps at which the workers add up *statistics*: the
// lane sums whose totals later rows' steps read.
struct Exchange {
  size_t steps_before = 0;  // Of Program::rows.
  int64_t floats = 0;       // The sums lie end to end.
};

// It does not refer to its graph. One thread at a time may run it.
struct Program {
  // The expressions of weights that the rows need.
  std::vector<Step> before;
  // All that has rows, the lane sums, and what the rows need of their totals.
  std::vector<Step> rows;
  // They cut `rows` into stages. If there are any, all of a worker's rows must
  // go through the steps together.
  std::vector<Exchange> exchanges;
  // The rest of what needs totals, and other expressions of weights.
  std::vector<Step> after;

  int64_t fixed_floats = 0;
  int64_t row_floats = 0;  // For each row.
  // The lane sums that are no statistics lie end to end, the one that is
  // computed first at the end. Neither their layout nor that of the exchanges'
  // sums depends on the options or on the device.
  int64_t sum_floats = 0;
  // For each way in which tokens are packed, the most in a row. If there are
  // any, the kernels' sizes depend on the rows, and no run can be replayed.
  std::vector<int64_t> token_lengths;
  // Whether a lane's rows must go through the steps together.
  bool needs_whole_lanes = false;
  std::vector<Group> groups;  // In order. None spans an exchange.

  int stages() const { return static_cast<int>(exchanges.size()) + 1; }
};

// The graph must be free of failures, and every input that an output depends on
// must be bound. It allocates no tensor.
Program Compile(const Graph& graph, const Bindings& bindings,
                const CompileOptions& options = {});

}  // namespace lockstep::graph
