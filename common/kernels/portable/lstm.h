// The two passes of an LSTM. Each has a stage for each time step, and a task
// for each unit of each row. kernel.h explains the terms.
#pragma once

#include <cstdint>

#include "common/kernels/portable/matmul.h"

namespace lockstep {

// What an LSTM's forward pass leaves for its backward pass.
struct LstmTape {
  int64_t rows = 0;
  int steps = 0;
  int inputs = 0;
  int units = 0;
  bool sequences = false;  // Whether y holds every step, or only the last.
  // [inputs + units + 1, 4 * units]: the kernel, the recurrent kernel and the
  // bias, with the gates in the order i, f, c, o.
  const float* weights = nullptr;
  float* joined = nullptr;  // [rows, steps, inputs + units]: x[t], h[t - 1].
  float* gates = nullptr;   // [rows, steps, 4 * units], after activation.
  float* cells = nullptr;   // [rows, steps, units]
  // [rows, steps], or null. A step where it is 0 is skipped.
  const float* mask = nullptr;

  // `at` counts the steps of all rows.
  LOCKSTEP_PORTABLE bool Skips(int64_t at) const {
    return mask != nullptr && mask[at] == 0;
  }
  LOCKSTEP_PORTABLE scalar::LstmGates LoadGates(int64_t at, int unit) const {
    const float* const from = gates + at * 4 * units + unit;
    return {from[0], from[units], from[2 * units], from[3 * units]};
  }
  LOCKSTEP_PORTABLE void StoreGates(const scalar::LstmGates& values, int64_t at,
                                    int unit) const {
    float* const to = gates + at * 4 * units + unit;
    to[0] = values.input;
    to[units] = values.forget;
    to[2 * units] = values.candidate;
    to[3 * units] = values.output;
  }
};

// From h = c = +0, each step takes the MatMul of `joined` and the weights,
// with the bias, and applies LstmCell. A skipped step keeps h and c, and its
// gates are +0.
struct LstmForwardArgs {
  LstmTape tape;
  const float* x = nullptr;  // [rows, steps, inputs]
  float* y = nullptr;        // [rows, steps or 1, units]

  int stages() const { return tape.steps; }
  int64_t tasks() const { return tape.rows * tape.units; }
  LOCKSTEP_PORTABLE void Run(int64_t task, int step) const {
    const int64_t units = tape.units;
    const int64_t width = tape.inputs + units;
    const int64_t at = task / units * tape.steps + step;
    const int unit = task % units;
    float* const joined = tape.joined + at * width;
    // Other tasks are filling in these parts of `joined`, so none reads them.
    for (int64_t i = unit; i < tape.inputs; i += units)
      joined[i] = x[at * tape.inputs + i];
    if (step == 0) joined[tape.inputs + unit] = 0;
    const auto gate = [&](int index) {
      const float* const weights = tape.weights + index * units + unit;
      float sum = 0;
      for (int64_t t = 0; t < width; ++t) {
        const float term = t < tape.inputs ? x[at * tape.inputs + t]
                           : step > 0      ? joined[t]
                                           : 0.0F;
        sum = fmaf(term, weights[t * 4 * units], sum);
      }
      return AddBias(sum, weights, width * 4 * units);
    };
    scalar::LstmGates gates = {};
    float cell = step > 0 ? tape.cells[(at - 1) * units + unit] : 0;
    float h = joined[tape.inputs + unit];
    if (!tape.Skips(at)) {
      gates = {gate(0), gate(1), gate(2), gate(3)};
      h = scalar::LstmCell(gates, cell);
    }
    tape.StoreGates(gates, at, unit);
    tape.cells[at * units + unit] = cell;
    if (step + 1 < tape.steps) joined[width + tape.inputs + unit] = h;
    if (tape.sequences || step + 1 == tape.steps)
      y[tape.sequences ? at * units + unit : task] = h;
  }
};

// From the last step to the first, LstmCellBackward replaces tape.gates by the
// gradients of their inputs. Its dh is r + dy, where r is the MatMul of the
// next step's gate gradients and the transposed recurrent kernel. Both r and dc
// start at +0, and dy is +0 for steps that y leaves out. It does not use
// tape.joined. A skipped step has gradients of +0, leaves dc as it is, and
// hands back its dh as r.
struct LstmBackwardArgs {
  LstmTape tape;
  const float* dy = nullptr;
  float* carry = nullptr;  // Scratch: [rows, 2 * units].

  int stages() const { return tape.steps; }
  int64_t tasks() const { return tape.rows * tape.units; }
  LOCKSTEP_PORTABLE void Run(int64_t task, int stage) const {
    const int64_t units = tape.units;
    const int step = tape.steps - 1 - stage;
    const int64_t at = task / units * tape.steps + step;
    const int unit = task % units;
    float& dc = carry[2 * task];
    float& dh = carry[2 * task + 1];
    const bool handed_back = stage > 0 && tape.Skips(at + 1);
    float r = 0;
    for (int64_t t = 0; stage > 0 && !handed_back && t < 4 * units; ++t) {
      r = fmaf(tape.gates[(at + 1) * 4 * units + t],
               tape.weights[(tape.inputs + unit) * 4 * units + t], r);
    }
    float own = 0;
    if (tape.sequences || stage == 0)
      own = dy[tape.sequences ? at * units + unit : task];
    const float* const cell = tape.cells + at * units + unit;
    if (stage == 0) dc = 0;
    dh = (handed_back ? dh : AddBias(r, nullptr, 0)) + own;
    scalar::LstmGates gates = {};
    if (!tape.Skips(at)) {
      gates = tape.LoadGates(at, unit);
      scalar::LstmCellBackward(gates, step > 0 ? cell[-units] : 0, *cell, dh,
                               dc);
    }
    tape.StoreGates(gates, at, unit);
  }
};

}  // namespace lockstep
