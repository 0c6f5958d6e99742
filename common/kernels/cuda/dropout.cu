// The tuned Dropout, which finds each element's row without dividing.
#include "common/kernels/cuda/indexing.cuh"
#include "common/kernels/cuda/launch.cuh"
#include "common/kernels/cuda/tuned.h"

namespace lockstep::cuda {

void RunTuned(Queue& queue, const DropoutArgs& args) {
  ForEach(queue, args.rows * args.width,
          [=, columns = Divisor(args.width)] __device__(int64_t index) {
            int64_t row = index;
            const int column = columns.TakeDigit(row);
            const bool kept = scalar::DropoutBits(args.row_keys[row], args.salt,
                                                  column) >= args.threshold;
            args.y[index] =
                scalar::Backpropagate(args.activation_gradient, index,
                                      kept ? args.x[index] * args.scale : 0.0F);
          });
}

}  // namespace lockstep::cuda
