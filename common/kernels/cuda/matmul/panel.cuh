// One factor of a MatMul, on its way through shared memory. A "line" is a row
// of the left factor or a column of the right one: the values that one output's
// chain takes from that factor.
#pragma once

#include "common/kernels/cuda/pack.cuh"

namespace lockstep::cuda {

// Which values are neighbours in shared memory. Any factor can be copied in
// either order, but it is fastest in the order that it has in global memory.
enum class Order { kAlongTerms, kAcrossLines };

// Up to kDepth terms of kLines lines, in shared memory. Each thread reads
// kOwned of the lines. What lies outside the factor is never written.
template <int kLineCount, int kOwned, int kTermCount, Order kOrder>
class Panel {
 public:
  static constexpr int kLines = kLineCount;
  static constexpr int kDepth = kTermCount;
  static constexpr bool kAlongTerms = kOrder == Order::kAlongTerms;
  // A thread's lines come in runs of this many.
  static constexpr int kRun = kOwned < 4 ? kOwned : 4;
  // A gap after each run puts neighbouring threads' reads in different banks.
  static constexpr int kFloats =
      kLines * kDepth + (kAlongTerms ? kLines / kRun * 4 : 0);

  __device__ explicit Panel(float* data) : data_(data) {}

  // The i-th of the lines that `owner` reads.
  __device__ static int OwnedLine(int owner, int i) {
    return (i / kRun * (kLines / kOwned) + owner) * kRun + i % kRun;
  }

  __device__ float* At(int line, int term) const {
    const unsigned run = static_cast<unsigned>(line) / kRun;
    return kAlongTerms ? data_ + line * kDepth + run * 4 + term
                       : data_ + term * kLines + line;
  }

  // Reads kTerms terms of the owner's lines, from a multiple of kTerms on.
  template <int kTerms>
  __device__ void Read(int owner, int term,
                       float (&values)[kTerms][kOwned]) const {
    const float* const first = At(owner * kRun, term);
#pragma unroll
    for (int i = 0; i < kOwned; ++i) {
      if constexpr (kAlongTerms) {
        const auto pack =
            Pack<kTerms>::Load(first + (At(OwnedLine(0, i), 0) - data_));
#pragma unroll
        for (int t = 0; t < kTerms; ++t) values[t][i] = pack[t];
      } else if (i % kRun == 0) {
#pragma unroll
        for (int t = 0; t < kTerms; ++t) {
          const auto pack =
              Pack<kRun>::Load(first + t * kLines + OwnedLine(0, i));
#pragma unroll
          for (int j = 0; j < kRun; ++j) values[t][i + j] = pack[j];
        }
      }
    }
  }

 private:
  float* data_;
};

}  // namespace lockstep::cuda
