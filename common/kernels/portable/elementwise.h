// The kernels that treat each element by itself. kernel.h explains the terms
// and what a kernel's struct must have.
#pragma once

#include <cstdint>

#include "common/kernels/portable/backpropagate.h"
#include "common/kernels/portable/strided_index.h"

namespace lockstep {

// Runs a short list of instructions on each of `count` elements, so that a
// chain of elementwise ops takes one trip over memory. An instruction's `out`
// may be the very array of a contiguous input: each element is read first.
struct MapArgs {
  static constexpr int kMaxInputs = 16;
  static constexpr int kMaxInstructions = 32;

  struct Input {
    const float* data = nullptr;  // If null, every element is `constant`.
    StridedIndex index;
    float constant = 0;
  };

  struct Instruction {
    Function function = Function::kIdentity;
    // Each is the number of an input, or kMaxInputs plus the number of an
    // earlier instruction. Those that the function lacks repeat the first.
    uint8_t operands[3] = {};
    float parameter = 0;
    float* out = nullptr;  // Null if only later instructions need the result.
  };

  int64_t count = 0;
  int input_count = 0;  // At least 1.
  int instruction_count = 0;
  Input inputs[kMaxInputs];
  Instruction instructions[kMaxInstructions];

  int64_t tasks() const { return count; }
  LOCKSTEP_PORTABLE void Run(int64_t task) const {
    float values[kMaxInputs + kMaxInstructions];
    for (int i = 0; i < input_count; ++i) {
      const Input& input = inputs[i];
      values[i] = input.data == nullptr ? input.constant
                                        : input.data[input.index.Offset(task)];
    }
    for (int i = 0; i < instruction_count; ++i) {
      const Instruction& next = instructions[i];
      values[kMaxInputs + i] =
          scalar::Apply(next.function, next.parameter, values[next.operands[0]],
                        values[next.operands[1]], values[next.operands[2]]);
      if (next.out != nullptr) next.out[task] = values[kMaxInputs + i];
    }
  }
};

// to[i] = from[index(i)] or, with `scatter`, to[index(i)] = from[i].
struct CopyArgs {
  int64_t count = 0;
  StridedIndex index;
  bool scatter = false;
  const float* from = nullptr;
  float* to = nullptr;

  int64_t tasks() const { return count; }
  LOCKSTEP_PORTABLE void Run(int64_t task) const {
    const int64_t offset = index.Offset(task);
    to[scatter ? offset : task] = from[scatter ? task : offset];
  }
};

// out[i] = i.
struct RangeArgs {
  // Beyond this, floats leave out whole numbers.
  static constexpr int64_t kMaxCount = int64_t{1} << 24;

  int64_t count = 0;
  float* out = nullptr;

  int64_t tasks() const { return count; }
  int64_t values_per_task() const { return 1; }
  LOCKSTEP_PORTABLE void Run(int64_t task) const {
    out[task] = static_cast<float>(task);
  }
};

// y = back(x * scale), or back(+0) where an element's random bits are below
// `threshold`. The same call carries a gradient back.
struct DropoutArgs {
  int64_t rows = 0;
  int64_t width = 0;
  const uint64_t* row_keys = nullptr;
  uint32_t salt = 0;
  uint32_t threshold = 0;
  float scale = 1;
  const float* x = nullptr;
  ActivationGradient activation_gradient;
  float* y = nullptr;

  int64_t tasks() const { return rows * width; }
  LOCKSTEP_PORTABLE void Run(int64_t task) const {
    const bool kept = scalar::DropoutBits(row_keys[task / width], salt,
                                          task % width) >= threshold;
    y[task] = scalar::Backpropagate(activation_gradient, task,
                                    kept ? x[task] * scale : 0.0F);
  }
};

// Random numbers between 0 and 1, which are never either. They follow from the
// bits that Dropout draws.
struct UniformArgs {
  int64_t rows = 0;
  int64_t width = 0;
  const uint64_t* row_keys = nullptr;
  uint32_t salt = 0;
  float* y = nullptr;

  int64_t tasks() const { return rows * width; }
  int64_t values_per_task() const { return 1; }
  LOCKSTEP_PORTABLE void Run(int64_t task) const {
    const uint32_t bits =
        scalar::DropoutBits(row_keys[task / width], salt, task % width);
    y[task] = static_cast<float>((bits >> 8) | 1) * 0x1p-24F;
  }
};

}  // namespace lockstep
