// Rows do not depend on each other, so a block takes a few of them through all
// time steps. A thread has one unit of kRows rows. What passes from one step to
// the next alternates between two arrays in shared memory, so that one barrier
// a step is enough.
#include <cuda_pipeline_primitives.h>

#include <algorithm>

#include "common/kernels/cuda/launch.cuh"
#include "common/kernels/cuda/lstm/lstm_tape.cuh"
#include "common/kernels/cuda/matmul/tiles.h"
#include "common/kernels/cuda/pack.cuh"
#include "common/kernels/cuda/portable.cuh"
#include "common/kernels/cuda/tuned.h"

namespace lockstep::cuda {
namespace {

constexpr int kMaxThreads = 512;
constexpr int kManyRows = 4;

// The rows and the unit of the calling thread.
template <int kRows>
struct Share {
  __device__ explicit Share(const LstmTape& tape)
      : unit(threadIdx.x % tape.units),
        block_rows(blockDim.x / tape.units * kRows),
        first_in_block(threadIdx.x / tape.units * kRows),
        first(int64_t{blockIdx.x} * block_rows + first_in_block),
        count(max(int64_t{0}, min(int64_t{kRows}, tape.rows - first))) {}

  int unit;
  int block_rows;
  int first_in_block;
  int64_t first;
  int count;  // Below kRows at the end of the batch.
};

// x[t] and h[t - 1] of a row, rounded up to whole packs.
__host__ __device__ int JoinedPitch(const LstmTape& tape) {
  return (tape.inputs + tape.units + 3) / 4 * 4;
}

// Takes kTerms terms into the chains of one unit's four gates.
template <int kTerms, int kRows>
__device__ void TakeGateTerms(const float* joined, int pitch,
                              const Pack<4>* weights, int units,
                              Pack<4> (&sums)[kRows]) {
  Pack<kTerms> values[kRows];
#pragma unroll
  for (int r = 0; r < kRows; ++r)
    values[r] = Pack<kTerms>::Load(joined + r * pitch);
#pragma unroll
  for (int t = 0; t < kTerms; ++t) {
    const Pack<4> weight = weights[t * units];
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
#pragma unroll
      for (int gate = 0; gate < 4; ++gate)
        sums[r][gate] = fmaf(values[r][t], weight[gate], sums[r][gate]);
    }
  }
}

template <int kRows>
__global__ void __launch_bounds__(kMaxThreads)
    Forward(const __grid_constant__ LstmForwardArgs args) {
  const LstmTape& tape = args.tape;
  const Share<kRows> share(tape);
  const int unit = share.unit;
  const int units = tape.units;
  const int width = tape.inputs + units;
  const int pitch = JoinedPitch(tape);

  extern __shared__ Pack<4> shared[];
  Pack<4>* const weights = shared + unit;  // [width, units], of four gates.
  float* joined = reinterpret_cast<float*>(shared + width * units) +
                  share.first_in_block * pitch;
  float* next_joined = joined + share.block_rows * pitch;
  for (int term = threadIdx.x / units; term < width;
       term += blockDim.x / units) {
#pragma unroll
    for (int gate = 0; gate < 4; ++gate) {
      __pipeline_memcpy_async(&weights[term * units][gate],
                              tape.weights + (term * 4 + gate) * units + unit,
                              sizeof(float));
    }
  }
  const auto fetch_inputs = [&](int step, float* to) {
    for (int i = unit; i < tape.inputs; i += units) {
#pragma unroll
      for (int r = 0; r < kRows; ++r) {
        if (r >= share.count) break;
        const int64_t row_step = (share.first + r) * tape.steps + step;
        __pipeline_memcpy_async(to + r * pitch + i,
                                args.x + row_step * tape.inputs + i,
                                sizeof(float));
      }
    }
    __pipeline_commit();
  };
  fetch_inputs(0, joined);
  const scalar::LstmGates stored =
      LoadGates(tape.weights + width * 4 * units + unit, units);
  // As in AddBias.
  const scalar::LstmGates bias = {stored.input + 0.0F, stored.forget + 0.0F,
                                  stored.candidate + 0.0F,
                                  stored.output + 0.0F};
  float cells[kRows] = {};
#pragma unroll
  for (int r = 0; r < kRows; ++r) joined[r * pitch + tape.inputs + unit] = 0;

  for (int step = 0; step < tape.steps; ++step) {
    __pipeline_wait_prior(0);
    __syncthreads();
    if (step + 1 < tape.steps) fetch_inputs(step + 1, next_joined);

    Pack<4> sums[kRows] = {};
    int term = 0;
#pragma unroll 4
    for (; term + 4 <= width; term += 4) {
      TakeGateTerms<4>(joined + term, pitch, weights + term * units, units,
                       sums);
    }
#pragma unroll 1
    for (; term < width; ++term) {
      TakeGateTerms<1>(joined + term, pitch, weights + term * units, units,
                       sums);
    }

#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      if (r >= share.count) break;
      scalar::LstmGates gates = {
          sums[r][0] + bias.input, sums[r][1] + bias.forget,
          sums[r][2] + bias.candidate, sums[r][3] + bias.output};
      const float h = scalar::LstmCell(gates, cells[r]);
      next_joined[r * pitch + tape.inputs + unit] = h;
      const int64_t row_step = (share.first + r) * tape.steps + step;
      StoreGates(gates, tape.gates + row_step * 4 * units + unit, units);
      tape.cells[row_step * units + unit] = cells[r];
      StoreOutput(args, share.first + r, step, unit, h);
#pragma unroll 1
      for (int i = unit; i < width; i += units)
        tape.joined[row_step * width + i] = joined[r * pitch + i];
    }
    float* const used = joined;
    joined = next_joined;
    next_joined = used;
  }
}

template <int kRows>
__global__ void __launch_bounds__(kMaxThreads)
    Backward(const __grid_constant__ LstmBackwardArgs args) {
  const LstmTape& tape = args.tape;
  const Share<kRows> share(tape);
  const int unit = share.unit;
  const int units = tape.units;
  const int gate_width = 4 * units;

  // A unit's row of the recurrent kernel is `units` packs long. An odd distance
  // between rows puts neighbouring threads' packs in different banks.
  extern __shared__ Pack<4> shared[];
  const int pitch = units | 1;
  float* gradients = reinterpret_cast<float*>(shared + units * pitch) +
                     share.first_in_block * gate_width;
  float* next_gradients = gradients + share.block_rows * gate_width;
  for (int row = threadIdx.x / units; row < units; row += blockDim.x / units) {
    for (int i = unit; i < gate_width; i += units) {
      __pipeline_memcpy_async(
          reinterpret_cast<float*>(shared + row * pitch) + i,
          tape.weights + int64_t{tape.inputs + row} * gate_width + i,
          sizeof(float));
    }
  }
  __pipeline_commit();

  struct Taped {
    scalar::LstmGates gates;
    float cell;
    float previous_cell;
    float dy;
  } taped[kRows];
  const auto fetch = [&](int step) {
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      if (r >= share.count) break;
      const int64_t row_step = (share.first + r) * tape.steps + step;
      const float* const cell = tape.cells + row_step * units + unit;
      taped[r] = {LoadGates(tape.gates + row_step * gate_width + unit, units),
                  *cell, step > 0 ? cell[-units] : 0,
                  OutputGradient(args, share.first + r, step, unit)};
    }
  };
  fetch(tape.steps - 1);
  __pipeline_wait_prior(0);

  float recurrent[kRows] = {};
  float dc[kRows] = {};
  for (int step = tape.steps - 1;; --step) {
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      if (r >= share.count) break;
      Taped& now = taped[r];
      // The +0 is the one that a MatMul without a bias adds.
      const float dh = (recurrent[r] + 0.0F) + now.dy;
      scalar::LstmCellBackward(now.gates, now.previous_cell, now.cell, dh,
                               dc[r]);
      const int64_t row_step = (share.first + r) * tape.steps + step;
      StoreGates(now.gates, gradients + r * gate_width + unit, units);
      StoreGates(now.gates, tape.gates + row_step * gate_width + unit, units);
      recurrent[r] = 0;
    }
    if (step == 0) return;
    fetch(step - 1);
    __syncthreads();

#pragma unroll 8
    for (int pack = 0; pack < units; ++pack) {
      const Pack<4> weights = shared[unit * pitch + pack];
#pragma unroll
      for (int r = 0; r < kRows; ++r) {
        const auto values =
            Pack<4>::Load(gradients + r * gate_width + 4 * pack);
#pragma unroll
        for (int t = 0; t < 4; ++t)
          recurrent[r] = fmaf(values[t], weights[t], recurrent[r]);
      }
    }
    float* const used = gradients;
    gradients = next_gradients;
    next_gradients = used;
  }
}

// Spreads the rows over all multiprocessors, as far as the shared memory that
// the weights leave allows. `kernels` take one row a thread and kManyRows.
// Returns false, having launched nothing, if the weights do not fit there.
template <typename Args>
bool TryLaunch(Queue& queue, const Args& args, void (*one_row)(Args),
               void (*many_rows)(Args), int64_t weight_floats,
               int64_t floats_per_row) {
  const LstmTape& tape = args.tape;
  if (tape.rows == 0 || tape.steps == 0 || tape.units == 0) return true;
  const int64_t room =
      static_cast<int64_t>(queue.max_shared_bytes / sizeof(float)) -
      weight_floats;
  if (room < floats_per_row || tape.units > kMaxThreads) return false;
  const int64_t most_rows = room / floats_per_row;
  const int64_t wanted_rows =
      std::min(most_rows, DivideRoundingUp(tape.rows, queue.multiprocessors));
  // More rows a thread save loads, once there are threads for all four
  // schedulers.
  const bool many = wanted_rows >= kManyRows &&
                    wanted_rows * tape.units >= kManyRows * 4 * kWarp;
  const int64_t thread_rows = many ? kManyRows : 1;
  const int64_t groups =
      std::min({DivideRoundingUp(wanted_rows, thread_rows),
                most_rows / thread_rows, int64_t{kMaxThreads / tape.units}});
  const int64_t block_rows = groups * thread_rows;
  Launch(queue, many ? many_rows : one_row,
         {dim3(DivideRoundingUp(tape.rows, block_rows)),
          static_cast<int>(groups * tape.units),
          (weight_floats + block_rows * floats_per_row) * sizeof(float)},
         args);
  return true;
}

}  // namespace

// No tuned kernel takes a mask.
void RunTuned(Queue& queue, const LstmForwardArgs& args) {
  const LstmTape& tape = args.tape;
  if (tape.mask != nullptr) {
    RunPortable(queue, args);
  } else if (!TryLaunch(queue, args, Forward<1>, Forward<kManyRows>,
                        int64_t{4} * tape.units * (tape.inputs + tape.units),
                        int64_t{2} * JoinedPitch(tape))) {
    StepwiseLstmForward(queue, args);
  }
}

void RunTuned(Queue& queue, const LstmBackwardArgs& args) {
  const int64_t units = args.tape.units;
  if (args.tape.mask != nullptr) {
    RunPortable(queue, args);
  } else if (!TryLaunch(queue, args, Backward<1>, Backward<kManyRows>,
                        4 * units * (units | 1), 2 * 4 * units)) {
    StepwiseLstmBackward(queue, args);
  }
}

}  // namespace lockstep::cuda
