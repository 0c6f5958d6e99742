// The tuned GRU. Each thread takes its own rows through all the steps.
#include <algorithm>
#include <utility>

#include "common/kernels/cpu/tuned.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "common/kernels/cpu/gru.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "common/kernels/cpu/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lockstep::cpu::HWY_NAMESPACE {
namespace {

template <typename Access>
HWY_INLINE GruGates LoadGates(Access access, const float* from, int64_t units) {
  return {access.Load(from), access.Load(from + units),
          access.Load(from + 2 * units)};
}

template <typename Access>
HWY_INLINE void StoreGates(Access access, const GruGates& gates, float* to,
                           int64_t units) {
  access.Store(gates.update, to);
  access.Store(gates.reset, to + units);
  access.Store(gates.candidate, to + 2 * units);
}

// Zeroes both parts of the gates of a skipped step.
void ClearGates(const GruTape& tape, int64_t at) {
  const int64_t width = int64_t{3} * tape.units;
  std::fill_n(tape.gates + at * width, width, 0.0F);
  std::fill_n(tape.recurrent + at * width, width, 0.0F);
}

}  // namespace

void GruForwardOnTarget(int64_t begin, int64_t end, GruForwardArgs args,
                        MatMulScheduler& matmuls, int thread) {
  const GruTape& tape = args.tape;
  float* const y = args.y;
  const int64_t units = tape.units;
  for (int64_t row = begin; row < end; ++row)
    std::fill_n(tape.previous + row * tape.steps * units, units, 0.0F);
  bool is_packed = false;
  for (int t = 0; t < tape.steps; ++t) {
    const int64_t first = begin * tape.steps + t;
    const bool last = t + 1 == tape.steps;
    if (!AllSkip(tape, begin, end, t)) {
      matmuls.MatMulInTask(
          {.m = end - begin,
           .n = 3 * units,
           .k = units,
           .a = Operand::RowMajor(tape.previous + first * units,
                                  tape.steps * units),
           .b = Operand::RowMajor(tape.recurrent_kernel, 3 * units),
           .bias = tape.recurrent_bias,
           .out = tape.recurrent + first * 3 * units},
          tape.steps * 3 * units, thread, std::exchange(is_packed, true));
    }
    for (int64_t row = begin; row < end; ++row) {
      const int64_t i = row * tape.steps + t;
      if (tape.Skips(i)) {
        ClearGates(tape, i);
        float* const h = tape.previous + i * units;
        if (!last) std::copy_n(h, units, h + units);
        if (tape.sequences || last)
          std::copy_n(h, units, y + (tape.sequences ? i : row) * units);
        continue;
      }
      ForEachVector(0, units, [&](int64_t u, auto access) HWY_ATTR {
        const int64_t at = i * 3 * units + u;
        GruGates gates = LoadGates(access, tape.gates + at, units);
        const Real h =
            GruCell(gates, LoadGates(access, tape.recurrent + at, units),
                    access.Load(tape.previous + i * units + u));
        StoreGates(access, gates, tape.gates + at, units);
        if (!last) access.Store(h, tape.previous + (i + 1) * units + u);
        if (tape.sequences || last)
          access.Store(h, y + (tape.sequences ? i : row) * units + u);
      });
    }
  }
}

void GruBackwardOnTarget(int64_t begin, int64_t end, GruBackwardArgs args,
                         MatMulScheduler& matmuls, int thread) {
  const GruTape& tape = args.tape;
  const float* const dy = args.dy;
  float* const carry = args.carry;
  const int64_t units = tape.units;
  // Each row holds what comes back through the gates, then what passes them by.
  std::fill(carry + begin * 2 * units, carry + end * 2 * units, 0.0F);
  bool is_packed = false;
  for (int t = tape.steps - 1; t >= 0; --t) {
    const bool has_dy = tape.sequences || t + 1 == tape.steps;
    for (int64_t row = begin; row < end; ++row) {
      const int64_t i = row * tape.steps + t;
      const bool skips = tape.Skips(i);
      if (skips) ClearGates(tape, i);
      ForEachVector(0, units, [&](int64_t u, auto access) HWY_ATTR {
        const int64_t at = i * 3 * units + u;
        float* const carried = carry + row * 2 * units + u;
        Real dh = access.Load(carried) + access.Load(carried + units);
        if (has_dy)
          dh = dh + access.Load(dy + (tape.sequences ? i : row) * units + u);
        if (skips) {
          access.Store(dh, carried + units);
          return;
        }
        GruGates gates = LoadGates(access, tape.gates + at, units);
        GruGates recurrent = LoadGates(access, tape.recurrent + at, units);
        access.Store(
            GruCellBackward(gates, recurrent,
                            access.Load(tape.previous + i * units + u), dh),
            carried + units);
        StoreGates(access, gates, tape.gates + at, units);
        StoreGates(access, recurrent, tape.recurrent + at, units);
      });
    }
    if (t == 0) break;
    if (!AllSkip(tape, begin, end, t)) {
      matmuls.MatMulInTask(
          {.m = end - begin,
           .n = units,
           .k = 3 * units,
           .a = Operand::RowMajor(
               tape.recurrent + (begin * tape.steps + t) * 3 * units,
               tape.steps * 3 * units),
           .b =
               Operand::RowMajor(tape.recurrent_kernel, 3 * units).Transposed(),
           .out = carry + begin * 2 * units},
          2 * units, thread, std::exchange(is_packed, true));
    }
    for (int64_t row = begin; row < end; ++row) {
      if (tape.Skips(row * tape.steps + t))
        std::fill_n(carry + row * 2 * units, units, 0.0F);
    }
  }
}

}  // namespace lockstep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lockstep::cpu {

HWY_EXPORT(GruForwardOnTarget);
HWY_EXPORT(GruBackwardOnTarget);

namespace {

int64_t RowCost(const GruTape& tape) {
  return int64_t{6} * tape.steps * tape.units * (tape.units + kFormulaCost);
}

}  // namespace

void RunTuned(Threads& threads, const GruForwardArgs& args) {
  threads.pool.Split(args.tape.rows, RowCost(args.tape),
                     [&](int64_t begin, int64_t end, int thread) {
                       HWY_DYNAMIC_DISPATCH(GruForwardOnTarget)(
                           begin, end, args, threads.matmuls, thread);
                     });
}

void RunTuned(Threads& threads, const GruBackwardArgs& args) {
  threads.pool.Split(args.tape.rows, RowCost(args.tape),
                     [&](int64_t begin, int64_t end, int thread) {
                       HWY_DYNAMIC_DISPATCH(GruBackwardOnTarget)(
                           begin, end, args, threads.matmuls, thread);
                     });
}

}  // namespace lockstep::cpu
#endif
