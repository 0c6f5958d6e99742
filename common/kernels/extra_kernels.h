// The kernels that only the CPU has so far. A network that needs one is refused
// on a device whose extra() is null. As in arguments.h, whose terms the
// comments use, each gives the same bits on any instruction set and any number
// of threads.
#pragma once

#include <cstdint>
#include <span>

#include "common/base/packed_row.h"
#include "common/kernels/arguments.h"

namespace lockstep {

// An activation whose derivative needs its input. Unlike an Activation it
// cannot be fused into another kernel, which keeps only the output.
struct UnfusedActivation {
  enum Kind { kGelu, kSilu, kElu };
  Kind kind = kGelu;
  float alpha = 1;  // For kElu.
};

// out = the activation of x or, with `dy`, back(dy * its derivative at x). See
// ActivateWithDerivative.
struct UnfusedActivationArgs {
  UnfusedActivation activation;
  int64_t count = 0;
  const float* x = nullptr;
  const float* dy = nullptr;
  ActivationGradient activation_gradient;
  float* out = nullptr;
};

// out[i * out_stride + j] = back(from[from_rows.Offset(i) + j] + add(i, j)).
// `add`, which may be null, and the activation's output are [rows, width].
struct CopyArgs {
  int64_t rows = 0;
  int64_t width = 0;
  const float* from = nullptr;
  Axis from_rows;
  const float* add = nullptr;
  ActivationGradient activation_gradient;
  float* out = nullptr;
  int64_t out_stride = 0;
};

// An embedding's lookup. Ids are whole numbers, and one that is outside the
// table counts as 0. A row may have `others` more values after its ids, which
// are then put after each id's vector.
struct Lookup {
  int64_t ids_per_row = 1;
  int64_t entries = 1;
  int64_t width = 1;
  const float* ids = nullptr;
  int64_t others = 0;

  int64_t out_width() const { return width + others; }
};

// The gradient of an embedding's table. It has the same bits as a
// WeightGradient whose `a` is the one-hot encoding of the ids.
struct LookupBackwardArgs {
  Lookup lookup;
  LaneLayout layout;
  LaneRange subtree;
  const float* dy = nullptr;
  float* out = nullptr;  // [entries, width]
  // If set, the ids are one column of packed rows of this width.
  int64_t packed_width = 0;
};

// The bits of a MatMul whose `a` is the packed rows, written out.
struct PackedMatMulArgs {
  int64_t rows = 0;
  int64_t packed_width = 0;
  int64_t n = 0;
  std::span<const PackedSegment> segments;
  const float* x = nullptr;
  const float* kernel = nullptr;  // [unpacked width, n]
  const float* bias = nullptr;
  Activation activation;
  float* out = nullptr;
};

// y = (x - mean) / sqrt(variance + epsilon) * gamma + beta, on vectors of
// `width` values. Sums are in float64 and in order, except that one along a
// vector has eight accumulators, which take its values in turn.
struct Normalization {
  enum Over {
    kVector,  // The statistics are each vector's own.
    kLane,    // They are each column's, over a lane's vectors.
    kStored,  // They follow beta among the parameters.
  };
  Over over = kVector;
  int64_t rows = 0;
  int64_t vectors_per_row = 1;
  int64_t width = 1;
  float epsilon = 0;
  LaneLayout layout;                  // For kLane and any backward pass.
  const float* parameters = nullptr;  // gamma, beta, mean, variance
  const float* x = nullptr;
  // Each mean and variance, from the forward pass: [vectors, 2] under kVector,
  // and [held lanes, 2, width] under kLane.
  float* statistics = nullptr;
};

struct NormalizeBackwardArgs {
  Normalization normalization;
  const float* dy = nullptr;
  ActivationGradient activation_gradient;
  float* dx = nullptr;  // May be null.
  // For each held lane: the gradients of gamma and beta and, under kLane, its
  // means and variances times its share of the batch's rows.
  float* lane_sums = nullptr;
};

// What a GRU's forward pass leaves for its backward pass. Gates are in the
// order z, r, candidate.
struct GruTape {
  int64_t rows = 0;
  int steps = 0;
  int units = 0;
  bool sequences = false;  // Whether y holds every step, or only the last.
  const float* recurrent_kernel = nullptr;  // [units, 3 * units]
  const float* recurrent_bias = nullptr;
  // Both [rows, steps, 3 * units]. `gates` comes with the input's part of each.
  float* gates = nullptr;
  float* recurrent = nullptr;
  float* previous = nullptr;  // [rows, steps, units]: h[t - 1].
};

// Owned by its Device, and used under the same rules.
class ExtraKernels {
 public:
  virtual ~ExtraKernels() = default;

  virtual void ApplyUnfusedActivation(const UnfusedActivationArgs& args) = 0;
  virtual void Copy(const CopyArgs& args) = 0;

  // y is [rows, ids_per_row, out_width()].
  virtual void LookUp(const Lookup& lookup, int64_t rows, const float* table,
                      float* y) = 0;
  virtual void LookUpBackward(const LookupBackwardArgs& args) = 0;
  virtual void PackedMatMul(const PackedMatMulArgs& args) = 0;

  virtual void Normalize(const Normalization& args, float* y) = 0;
  virtual void NormalizeBackward(const NormalizeBackwardArgs& args) = 0;

  // From h = +0, each step takes the MatMul of h and the recurrent kernel,
  // with its bias, and applies GruCell.
  virtual void GruForward(const GruTape& tape, float* y) = 0;
  // From the last step to the first, GruCellBackward replaces tape.gates and
  // tape.recurrent by their gradients. `carry` is scratch: [rows, 2 * units].
  virtual void GruBackward(const GruTape& tape, const float* dy,
                           float* carry) = 0;
};

}  // namespace lockstep
