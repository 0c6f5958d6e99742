#include "tests/kernels/reference_device.h"

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "common/kernels/scalar_math.h"

namespace lockstep {
namespace {

float At(const Operand& matrix, int64_t i, int64_t j) {
  return matrix.data[matrix.rows.Offset(i) + matrix.columns.Offset(j)];
}

float Backpropagate(const ActivationGradient& activation_gradient,
                    int64_t index, float gradient) {
  return activation_gradient.output
             ? scalar::ActivationDerivative(activation_gradient.activation,
                                            activation_gradient.output[index],
                                            gradient)
             : gradient;
}

float LaneTree(const WeightGradientArgs& args, int64_t i, int64_t j,
               LaneRange lanes) {
  if (const int half = lanes.count / 2; half > 0) {
    return LaneTree(args, i, j, {lanes.first, half}) +
           LaneTree(args, i, j, {lanes.first + half, half});
  }
  float sum = 0;
  const int64_t end = args.layout.Start(lanes.end()) * args.terms_per_row;
  for (int64_t t = args.layout.Start(lanes.first) * args.terms_per_row; t < end;
       ++t) {
    sum = std::fma(i == args.m ? 1 : At(args.a, i, t), args.b[t * args.n + j],
                   sum);
  }
  return sum;
}

// For each output element, the indices of the inputs in its window.
std::vector<std::vector<int64_t>> Windows(const Pooling& pooling) {
  const WindowGeometry& g = pooling.geometry;
  std::vector<std::vector<int64_t>> windows(pooling.images * g.output.area() *
                                            pooling.channels);
  for (size_t out = 0; out < windows.size(); ++out) {
    const int64_t pixel = out / pooling.channels;
    const int64_t image = pixel / g.output.area();
    for (int tap = 0; tap < g.window.area(); ++tap) {
      const int64_t y =
          pixel / g.output.width % g.output.height * g.stride.height -
          g.padding.height + tap / g.window.width;
      const int64_t x = pixel % g.output.width * g.stride.width -
                        g.padding.width + tap % g.window.width;
      if (y < 0 || y >= g.input.height || x < 0 || x >= g.input.width) continue;
      windows[out].push_back(
          ((image * g.input.height + y) * g.input.width + x) *
              pooling.channels +
          out % pooling.channels);
    }
  }
  return windows;
}

// Returns the sum that it divides by.
float SoftmaxRow(const float* x, int64_t width, float* y) {
  const float max = *std::max_element(x, x + width);
  float sum = 0;
  for (int64_t j = 0; j < width; ++j) sum += scalar::Exp(x[j] - max);
  for (int64_t j = 0; j < width; ++j) y[j] = scalar::Exp(x[j] - max) / sum;
  return sum;
}

scalar::LstmGates LoadGates(const float* from, int64_t units) {
  return {from[0], from[units], from[2 * units], from[3 * units]};
}

void StoreGates(const scalar::LstmGates& gates, float* to, int64_t units) {
  to[0] = gates.input;
  to[units] = gates.forget;
  to[2 * units] = gates.candidate;
  to[3 * units] = gates.output;
}

class ReferenceDevice final : public Device {
 public:
  std::string Description() const override { return "scalar reference"; }
  bool SharesHostMemory() const override { return true; }
  void* Allocate(Memory /*memory*/, size_t bytes) override {
    return std::calloc(bytes, 1);
  }
  void Free(Memory /*memory*/, void* data, size_t /*bytes*/) override {
    std::free(data);
  }
  void Upload(const void* from, void* to, size_t bytes) override {
    std::memcpy(to, from, bytes);
  }
  void Download(const void* from, void* to, size_t bytes) override {
    Upload(from, to, bytes);
  }
  absl::Status Wait() override { return absl::OkStatus(); }
  void Replay(std::unique_ptr<Recording>& /*recording*/,
              absl::FunctionRef<void()> calls) override {
    calls();
  }

  void MatMul(const MatMulArgs& args) override {
    for (int64_t i = 0; i < args.m; ++i) {
      for (int64_t j = 0; j < args.n; ++j) {
        float sum = 0;
        for (int64_t t = 0; t < args.k; ++t)
          sum = std::fma(At(args.a, i, t), At(args.b, t, j), sum);
        sum += args.bias ? args.bias[j] : 0.0F;
        args.out[i * args.n + j] =
            Backpropagate(args.activation_gradient, i * args.n + j,
                          scalar::Activate(args.activation, sum));
      }
    }
  }

  void WeightGradient(const WeightGradientArgs& args) override {
    for (int64_t i = 0; i < (args.m + args.with_bias) * args.n; ++i) {
      args.out[i] = LaneTree(args, i / args.n, i % args.n, args.subtree) + 0.0F;
    }
  }

  void Pad(const PadArgs& args) override {
    std::fill_n(args.y, args.images * args.output.area() * args.channels, 0.0F);
    for (int64_t pixel = 0; pixel < args.images * args.input.area(); ++pixel) {
      const int64_t image = pixel / args.input.area();
      const int64_t y = args.offset.height + pixel / args.input.width %
                                                 args.input.height *
                                                 args.spacing.height;
      const int64_t x =
          args.offset.width + pixel % args.input.width * args.spacing.width;
      std::copy_n(
          args.x + pixel * args.channels, args.channels,
          args.y + ((image * args.output.height + y) * args.output.width + x) *
                       args.channels);
    }
  }

  void Pool(const Pooling& pooling, const float* x, float* y) override {
    for (const std::vector<int64_t>& window : Windows(pooling)) {
      float max = x[window[0]];
      float sum = 0;
      for (const int64_t i : window) {
        max = std::max(max, x[i]);
        sum += x[i];
      }
      *y++ = pooling.kind == Pooling::kMax
                 ? max
                 : sum / static_cast<float>(window.size());
    }
  }

  void PoolBackward(const PoolBackwardArgs& args) override {
    const Pooling& pooling = args.pooling;
    const int64_t size =
        pooling.images * pooling.geometry.input.area() * pooling.channels;
    std::fill_n(args.dx, size, 0.0F);
    const auto windows = Windows(pooling);
    for (size_t out = 0; out < windows.size(); ++out) {
      for (const int64_t i : windows[out]) {
        if (pooling.kind == Pooling::kAverage) {
          args.dx[i] += args.dy[out] / static_cast<float>(windows[out].size());
        } else if (args.x[i] == args.y[out]) {
          args.dx[i] += args.dy[out];
          break;
        }
      }
    }
    Map(size, args.dx, {}, args.activation_gradient, args.dx);
  }

  void Map(int64_t count, const float* x, Activation activation,
           ActivationGradient activation_gradient, float* y) override {
    for (int64_t i = 0; i < count; ++i) {
      y[i] = Backpropagate(activation_gradient, i,
                           scalar::Activate(activation, x[i]));
    }
  }

  void Softmax(int64_t rows, int64_t width, const float* x, float* y) override {
    for (int64_t row = 0; row < rows; ++row)
      SoftmaxRow(x + row * width, width, y + row * width);
  }

  void SoftmaxBackward(int64_t rows, int64_t width, const float* y,
                       const float* dy, ActivationGradient activation_gradient,
                       float* dx) override {
    for (int64_t i = 0; i < rows * width; ++i) {
      const int64_t first = i / width * width;
      float mean = 0;
      for (int64_t j = first; j < first + width; ++j)
        mean = std::fma(y[j], dy[j], mean);
      dx[i] = Backpropagate(activation_gradient, i, y[i] * (dy[i] - mean));
    }
  }

  void Dropout(const DropoutArgs& args) override {
    for (int64_t i = 0; i < args.rows * args.width; ++i) {
      const uint32_t bits = scalar::DropoutBits(args.row_keys[i / args.width],
                                                args.salt, i % args.width);
      args.y[i] =
          Backpropagate(args.activation_gradient, i,
                        bits >= args.threshold ? args.x[i] * args.scale : 0);
    }
  }

  void ComputeLoss(const LossArgs& args) override {
    std::vector<float> slopes(args.width);
    for (int64_t row = 0; row < args.rows; ++row) {
      const float* x = args.outputs + row * args.width;
      if (args.loss.kind == Loss::kCrossEntropy) {
        const int label = static_cast<int>(args.labels[row]);
        args.losses[row] =
            scalar::Log(SoftmaxRow(x, args.width, slopes.data())) -
            (x[label] - *std::max_element(x, x + args.width));
        slopes[label] -= 1;
      } else {
        scalar::PointLoss(args.loss, *x, args.labels[row], args.losses[row],
                          slopes[0]);
      }
      for (int64_t j = 0; args.gradients != nullptr && j < args.width; ++j) {
        const int64_t i = row * args.width + j;
        args.gradients[i] = Backpropagate(args.activation_gradient, i,
                                          slopes[j] * args.ScaleOf(row));
      }
    }
  }

  void Update(const UpdateArgs& args) override {
    float unused = 0;
    for (int64_t i = 0; i < args.count; ++i) {
      scalar::UpdateWeight(
          args.rule, args.gradients[i], args.weights[i],
          args.rule.slots() > 0 ? args.slots[i] : unused,
          args.rule.slots() > 1 ? args.slots[args.count + i] : unused);
    }
  }

  void LstmForward(const LstmForwardArgs& args) override {
    const LstmTape& tape = args.tape;
    const int64_t units = tape.units;
    const int64_t width = tape.inputs + units;
    for (int64_t row = 0; row < tape.rows; ++row) {
      std::vector<float> h(units);
      std::vector<float> c(units);
      for (int64_t i = row * tape.steps; i < (row + 1) * tape.steps; ++i) {
        float* const joined = tape.joined + i * width;
        float* const z = tape.gates + i * 4 * units;
        std::ranges::copy(
            h, std::copy_n(args.x + i * tape.inputs, tape.inputs, joined));
        MatMul({1,
                4 * units,
                width,
                Operand::RowMajor(joined, width),
                Operand::RowMajor(tape.weights, 4 * units),
                tape.weights + width * 4 * units,
                {},
                {},
                z});
        for (int64_t u = 0; u < units; ++u) {
          scalar::LstmGates gates = LoadGates(z + u, units);
          h[u] = scalar::LstmCell(gates, c[u]);
          StoreGates(gates, z + u, units);
        }
        std::ranges::copy(c, tape.cells + i * units);
        std::ranges::copy(h, args.y + (tape.sequences ? i : row) * units);
      }
    }
  }

  void LstmBackward(const LstmBackwardArgs& args) override {
    const LstmTape& tape = args.tape;
    const int64_t units = tape.units;
    const Operand recurrent =
        Operand::RowMajor(tape.weights + tape.inputs * 4 * units, 4 * units);
    for (int64_t row = 0; row < tape.rows; ++row) {
      std::vector<float> r(units);
      std::vector<float> dc(units);
      for (int t = tape.steps - 1; t >= 0; --t) {
        const int64_t i = row * tape.steps + t;
        float* const z = tape.gates + i * 4 * units;
        for (int64_t u = 0; u < units; ++u) {
          float dy = 0;
          if (tape.sequences || t == tape.steps - 1)
            dy = args.dy[(tape.sequences ? i : row) * units + u];
          scalar::LstmGates gates = LoadGates(z + u, units);
          scalar::LstmCellBackward(gates,
                                   t > 0 ? tape.cells[(i - 1) * units + u] : 0,
                                   tape.cells[i * units + u], r[u] + dy, dc[u]);
          StoreGates(gates, z + u, units);
        }
        MatMul({1,
                units,
                4 * units,
                Operand::RowMajor(z, 4 * units),
                recurrent.Transposed(),
                nullptr,
                {},
                {},
                r.data()});
      }
    }
  }
};

}  // namespace

std::unique_ptr<Device> NewReferenceDevice() {
  return std::make_unique<ReferenceDevice>();
}

}  // namespace lockstep
