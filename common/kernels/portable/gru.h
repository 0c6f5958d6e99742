// The two passes of a GRU. Each has a stage for each time step, and a task for
// each unit of each row. kernel.h explains the terms.
#pragma once

#include <cstdint>

#include "common/kernels/portable/matmul.h"

namespace lockstep {

// What a GRU's forward pass leaves for its backward pass. Gates are in the
// order z, r, candidate.
struct GruTape {
  int64_t rows = 0;
  int steps = 0;
  int units = 0;
  bool sequences = false;  // Whether y holds every step, or only the last.
  const float* recurrent_kernel = nullptr;  // [units, 3 * units]
  const float* recurrent_bias = nullptr;    // For the forward pass.
  // Both [rows, steps, 3 * units]. `gates` comes with the input's part of each.
  float* gates = nullptr;
  float* recurrent = nullptr;
  float* previous = nullptr;  // [rows, steps, units]: h[t - 1].
  // [rows, steps], or null. A step where it is 0 is skipped.
  const float* mask = nullptr;

  // `at` counts the steps of all rows.
  LOCKSTEP_PORTABLE bool Skips(int64_t at) const {
    return mask != nullptr && mask[at] == 0;
  }
  LOCKSTEP_PORTABLE scalar::GruGates Load(const float* array, int64_t at,
                                          int unit) const {
    const float* const from = array + at * 3 * units + unit;
    return {from[0], from[units], from[2 * units]};
  }
  LOCKSTEP_PORTABLE void Store(const scalar::GruGates& values, float* array,
                               int64_t at, int unit) const {
    float* const to = array + at * 3 * units + unit;
    to[0] = values.update;
    to[units] = values.reset;
    to[2 * units] = values.candidate;
  }
};

// From h = +0, each step takes the MatMul of h and the recurrent kernel, with
// its bias, and applies GruCell. A skipped step keeps h, and both parts of its
// gates are +0.
struct GruForwardArgs {
  GruTape tape;
  float* y = nullptr;  // [rows, steps or 1, units]

  int stages() const { return tape.steps; }
  int64_t tasks() const { return tape.rows * tape.units; }
  LOCKSTEP_PORTABLE void Run(int64_t task, int step) const {
    const int64_t units = tape.units;
    const int64_t at = task / units * tape.steps + step;
    const int unit = task % units;
    float* const previous = tape.previous + at * units;
    // Other tasks are doing the same, so the first step reads only its own.
    if (step == 0) previous[unit] = 0;
    const auto gate = [&](int index) {
      const int64_t column = index * units + unit;
      float sum = 0;
      for (int64_t t = 0; t < units; ++t) {
        sum = fmaf(step > 0 ? previous[t] : 0.0F,
                   tape.recurrent_kernel[t * 3 * units + column], sum);
      }
      return AddBias(sum, tape.recurrent_bias, column);
    };
    scalar::GruGates recurrent = {};
    scalar::GruGates gates = {};
    float h = previous[unit];
    if (!tape.Skips(at)) {
      recurrent = {gate(0), gate(1), gate(2)};
      gates = tape.Load(tape.gates, at, unit);
      h = scalar::GruCell(gates, recurrent, h);
    }
    tape.Store(gates, tape.gates, at, unit);
    tape.Store(recurrent, tape.recurrent, at, unit);
    if (step + 1 < tape.steps) previous[units + unit] = h;
    if (tape.sequences || step + 1 == tape.steps)
      y[tape.sequences ? at * units + unit : task] = h;
  }
};

// From the last step to the first, GruCellBackward replaces tape.gates and
// tape.recurrent by their gradients. Its dh adds, in this order, the MatMul of
// the next step's recurrent gradients and the transposed recurrent kernel, what
// that step passed straight back, and dy if y has this step. A skipped step has
// gradients of +0, has +0 for that MatMul, and passes all its dh straight back.
struct GruBackwardArgs {
  GruTape tape;
  const float* dy = nullptr;
  float* carry = nullptr;  // Scratch: [rows, 2 * units].

  int stages() const { return tape.steps; }
  int64_t tasks() const { return tape.rows * tape.units; }
  LOCKSTEP_PORTABLE void Run(int64_t task, int stage) const {
    const int64_t units = tape.units;
    const int64_t at = task / units * tape.steps + tape.steps - 1 - stage;
    const int unit = task % units;
    const bool multiplies = stage > 0 && !tape.Skips(at + 1);
    float r = 0;
    for (int64_t t = 0; multiplies && t < 3 * units; ++t) {
      r = fmaf(tape.recurrent[(at + 1) * 3 * units + t],
               tape.recurrent_kernel[unit * 3 * units + t], r);
    }
    float dh = AddBias(r, nullptr, 0) + (stage > 0 ? carry[task] : 0.0F);
    if (tape.sequences || stage == 0)
      dh += dy[tape.sequences ? at * units + unit : task];
    scalar::GruGates gates = {};
    scalar::GruGates recurrent = {};
    if (!tape.Skips(at)) {
      gates = tape.Load(tape.gates, at, unit);
      recurrent = tape.Load(tape.recurrent, at, unit);
      dh = scalar::GruCellBackward(gates, recurrent,
                                   tape.previous[at * units + unit], dh);
    }
    carry[task] = dh;
    tape.Store(gates, tape.gates, at, unit);
    tape.Store(recurrent, tape.recurrent, at, unit);
  }
};

}  // namespace lockstep
