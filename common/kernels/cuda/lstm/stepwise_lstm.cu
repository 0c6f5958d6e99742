#include "common/kernels/cuda/indexing.cuh"
#include "common/kernels/cuda/launch.cuh"
#include "common/kernels/cuda/lstm/lstm_tape.cuh"
#include "common/kernels/cuda/tuned.h"

namespace lockstep::cuda {

void StepwiseLstmForward(Queue& queue, const LstmForwardArgs& args) {
  const LstmTape tape = args.tape;
  const int64_t width = tape.inputs + tape.units;
  const int64_t gate_width = int64_t{4} * tape.units;
  // Every h starts as +0, and all but the first step's are replaced below.
  ForEach(queue, tape.rows * tape.steps * width,
          [=, columns = Divisor(width)] __device__(int64_t index) {
            int64_t row_step = index;
            const int column = columns.TakeDigit(row_step);
            tape.joined[index] = column < tape.inputs
                                     ? args.x[row_step * tape.inputs + column]
                                     : 0;
          });
  const Divisor units(tape.units);
  for (int step = 0; step < tape.steps; ++step) {
    MatMul(
        queue,
        {.m = tape.rows,
         .n = gate_width,
         .k = width,
         .a = Operand::RowMajor(tape.joined + step * width, tape.steps * width),
         .b = Operand::RowMajor(tape.weights, gate_width),
         .bias = tape.weights + width * gate_width,
         .out = tape.gates + step * gate_width},
        tape.steps * gate_width);
    ForEach(queue, tape.rows * tape.units, [=] __device__(int64_t row) {
      const int unit = units.TakeDigit(row);
      const int64_t row_step = row * tape.steps + step;
      float* const stored = tape.gates + row_step * gate_width + unit;
      scalar::LstmGates gates = LoadGates(stored, tape.units);
      float cell =
          step > 0 ? tape.cells[(row_step - 1) * tape.units + unit] : 0;
      const float h = scalar::LstmCell(gates, cell);
      StoreGates(gates, stored, tape.units);
      tape.cells[row_step * tape.units + unit] = cell;
      if (step + 1 < tape.steps)
        tape.joined[(row_step + 1) * width + tape.inputs + unit] = h;
      StoreOutput(args, row, step, unit, h);
    });
  }
}

void StepwiseLstmBackward(Queue& queue, const LstmBackwardArgs& args) {
  const LstmTape tape = args.tape;
  const int64_t gate_width = int64_t{4} * tape.units;
  float* const recurrent_gradients = args.carry;
  float* const cell_gradients = args.carry + tape.rows * tape.units;
  const Divisor units(tape.units);
  for (int step = tape.steps - 1; step >= 0; --step) {
    ForEach(queue, tape.rows * tape.units, [=] __device__(int64_t index) {
      int64_t row = index;
      const int unit = units.TakeDigit(row);
      const int64_t row_step = row * tape.steps + step;
      const bool is_last = step == tape.steps - 1;
      const float* const cell = tape.cells + row_step * tape.units + unit;
      float* const stored = tape.gates + row_step * gate_width + unit;
      scalar::LstmGates gates = LoadGates(stored, tape.units);
      const float dh = (is_last ? 0 : recurrent_gradients[index]) +
                       OutputGradient(args, row, step, unit);
      float dc = is_last ? 0 : cell_gradients[index];
      scalar::LstmCellBackward(gates, step > 0 ? cell[-tape.units] : 0, *cell,
                               dh, dc);
      StoreGates(gates, stored, tape.units);
      cell_gradients[index] = dc;
    });
    if (step == 0) break;
    MatMul(queue,
           {.m = tape.rows,
            .n = tape.units,
            .k = gate_width,
            .a = Operand::RowMajor(tape.gates + step * gate_width,
                                   tape.steps * gate_width),
            .b = Operand::RowMajor(tape.weights + tape.inputs * gate_width,
                                   gate_width)
                     .Transposed(),
            .out = recurrent_gradients},
           tape.units);
  }
}

}  // namespace lockstep::cuda
