// The tuned LSTM. Each thread takes its own rows through all the steps.
#include <algorithm>
#include <utility>

#include "common/kernels/cpu/tuned.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "common/kernels/cpu/lstm.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "common/kernels/cpu/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lockstep::cpu::HWY_NAMESPACE {
namespace {

template <typename Access>
HWY_INLINE LstmGates LoadGates(Access access, const float* from,
                               int64_t units) {
  return {access.Load(from), access.Load(from + units),
          access.Load(from + 2 * units), access.Load(from + 3 * units)};
}

template <typename Access>
HWY_INLINE void StoreGates(Access access, const LstmGates& gates, float* to,
                           int64_t units) {
  access.Store(gates.input, to);
  access.Store(gates.forget, to + units);
  access.Store(gates.candidate, to + 2 * units);
  access.Store(gates.output, to + 3 * units);
}

// The forward pass of a step that `row` skips.
void KeepState(const LstmForwardArgs& args, int64_t row, int step) {
  const LstmTape& tape = args.tape;
  const int64_t units = tape.units;
  const int64_t joined = tape.inputs + units;
  const int64_t i = row * tape.steps + step;
  const bool last = step + 1 == tape.steps;
  std::fill_n(tape.gates + i * 4 * units, 4 * units, 0.0F);
  float* const cell = tape.cells + i * units;
  if (step == 0) {
    std::fill_n(cell, units, 0.0F);
  } else {
    std::copy_n(cell - units, units, cell);
  }
  float* const h = tape.joined + i * joined + tape.inputs;
  if (!last) std::copy_n(h, units, h + joined);
  if (tape.sequences || last)
    std::copy_n(h, units, args.y + (tape.sequences ? i : row) * units);
}

}  // namespace

void LstmForwardOnTarget(int64_t begin, int64_t end, LstmForwardArgs args,
                         MatMulScheduler& matmuls, int thread) {
  const LstmTape& tape = args.tape;
  const int64_t units = tape.units;
  const int64_t joined = tape.inputs + units;
  for (int64_t i = begin * tape.steps; i < end * tape.steps; ++i) {
    std::copy_n(args.x + i * tape.inputs, tape.inputs,
                tape.joined + i * joined);
    if (i % tape.steps == 0)
      std::fill_n(tape.joined + i * joined + tape.inputs, units, 0.0F);
  }
  bool is_packed = false;
  for (int t = 0; t < tape.steps; ++t) {
    const int64_t first = begin * tape.steps + t;
    const bool last = t + 1 == tape.steps;
    if (!AllSkip(tape, begin, end, t)) {
      matmuls.MatMulInTask({.m = end - begin,
                            .n = 4 * units,
                            .k = joined,
                            .a = Operand::RowMajor(tape.joined + first * joined,
                                                   tape.steps * joined),
                            .b = Operand::RowMajor(tape.weights, 4 * units),
                            .bias = tape.weights + joined * 4 * units,
                            .out = tape.gates + first * 4 * units},
                           tape.steps * 4 * units, thread,
                           std::exchange(is_packed, true));
    }
    for (int64_t row = begin; row < end; ++row) {
      const int64_t i = row * tape.steps + t;
      if (tape.Skips(i)) {
        KeepState(args, row, t);
        continue;
      }
      ForEachVector(0, units, [&](int64_t u, auto access) HWY_ATTR {
        float* const stored_gates = tape.gates + i * 4 * units + u;
        LstmGates gates = LoadGates(access, stored_gates, units);
        Real cell =
            t == 0 ? Splat(0) : access.Load(tape.cells + (i - 1) * units + u);
        const Real h = LstmCell(gates, cell);
        StoreGates(access, gates, stored_gates, units);
        access.Store(cell, tape.cells + i * units + u);
        if (!last)
          access.Store(h, tape.joined + (i + 1) * joined + tape.inputs + u);
        if (tape.sequences || last) {
          access.Store(h, args.y + (tape.sequences ? i : row) * units + u);
        }
      });
    }
  }
}

void LstmBackwardOnTarget(int64_t begin, int64_t end, LstmBackwardArgs args,
                          MatMulScheduler& matmuls, int thread) {
  const LstmTape& tape = args.tape;
  const int64_t units = tape.units;
  const float* const recurrent = tape.weights + tape.inputs * 4 * units;
  // Each row of `carry` holds r, then dc.
  std::fill(args.carry + begin * 2 * units, args.carry + end * 2 * units, 0.0F);
  bool is_packed = false;
  for (int t = tape.steps - 1; t >= 0; --t) {
    const bool has_dy = tape.sequences || t + 1 == tape.steps;
    for (int64_t row = begin; row < end; ++row) {
      const int64_t i = row * tape.steps + t;
      const bool skips = tape.Skips(i);
      ForEachVector(0, units, [&](int64_t u, auto access) HWY_ATTR {
        float* const stored_gates = tape.gates + i * 4 * units + u;
        float* const carry = args.carry + row * 2 * units + u;
        const float* const cell = tape.cells + i * units + u;
        const Real dy =
            has_dy
                ? access.Load(args.dy + (tape.sequences ? i : row) * units + u)
                : Splat(0);
        if (skips) {
          // Its dh waits among the gates, since the MatMul overwrites r.
          access.Store(access.Load(carry) + dy, stored_gates);
          return;
        }
        LstmGates gates = LoadGates(access, stored_gates, units);
        Real dc = access.Load(carry + units);
        LstmCellBackward(gates, t == 0 ? Splat(0) : access.Load(cell - units),
                         access.Load(cell), access.Load(carry) + dy, dc);
        StoreGates(access, gates, stored_gates, units);
        access.Store(dc, carry + units);
      });
    }
    if (t > 0 && !AllSkip(tape, begin, end, t)) {
      matmuls.MatMulInTask(
          {.m = end - begin,
           .n = units,
           .k = 4 * units,
           .a = Operand::RowMajor(
               tape.gates + (begin * tape.steps + t) * 4 * units,
               tape.steps * 4 * units),
           .b = Operand::RowMajor(recurrent, 4 * units).Transposed(),
           .out = args.carry + begin * 2 * units},
          2 * units, thread, std::exchange(is_packed, true));
    }
    for (int64_t row = begin; row < end; ++row) {
      const int64_t i = row * tape.steps + t;
      if (!tape.Skips(i)) continue;
      float* const gates = tape.gates + i * 4 * units;
      std::copy_n(gates, units, args.carry + row * 2 * units);
      std::fill_n(gates, 4 * units, 0.0F);
    }
  }
}

}  // namespace lockstep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lockstep::cpu {

HWY_EXPORT(LstmForwardOnTarget);
HWY_EXPORT(LstmBackwardOnTarget);

namespace {

int64_t RowCost(const LstmTape& tape) {
  return int64_t{8} * tape.steps * tape.units * (tape.inputs + tape.units);
}

}  // namespace

void RunTuned(Threads& threads, const LstmForwardArgs& args) {
  threads.pool.Split(args.tape.rows, RowCost(args.tape),
                     [&](int64_t begin, int64_t end, int thread) {
                       HWY_DYNAMIC_DISPATCH(LstmForwardOnTarget)(
                           begin, end, args, threads.matmuls, thread);
                     });
}

void RunTuned(Threads& threads, const LstmBackwardArgs& args) {
  threads.pool.Split(args.tape.rows, RowCost(args.tape),
                     [&](int64_t begin, int64_t end, int thread) {
                       HWY_DYNAMIC_DISPATCH(LstmBackwardOnTarget)(
                           begin, end, args, threads.matmuls, thread);
                     });
}

}  // namespace lockstep::cpu
#endif
