#include "common/pretrained/resnet.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/base/messages.h"
#include "common/nn/batch_norm.h"

namespace lockstep {
namespace {

// Those of PyTorch's BatchNorm2d.
constexpr float kBatchNormEpsilon = 1e-5F;
constexpr double kBatchNormMomentum = 0.1;

// Windows that give ceil(size / stride) pixels.
WindowGeometry WindowsOn(Value x, int size, int stride, int padding) {
  const Extent input = {static_cast<int>(x.size(0)),
                        static_cast<int>(x.size(1))};
  const auto shrunk = [&](int side) {
    return (side - 1) / std::max(stride, 1) + 1;
  };
  return {.input = input,
          .output = {shrunk(input.height), shrunk(input.width)},
          .window = {size, size},
          .stride = {stride, stride},
          .padding = {padding, padding}};
}

Value ForEachChannel(graph::Graph& graph, absl::Span<const float> numbers) {
  std::vector<Value> parts;
  for (const float number : numbers)
    parts.push_back(Reshape(Constant(graph, number), {1}));
  return graph::Concat(parts, 0);
}

class ResNetBuilder {
 public:
  ResNetBuilder(const Tuning& tuning, const WeightUpdater& updater)
      : tuning_(tuning), updater_(updater) {}

  Value Stem(const v1::ResNet& model, Value x) const {
    const Value mean = ForEachChannel(x.graph(), model.mean());
    x = (x - mean) / ForEachChannel(x.graph(), model.deviation());
    for (int i = 0; i < model.stem_size(); ++i) {
      x = Relu(Convolve(absl::StrCat("stem/conv_", i), model.stem(i), x,
                        tuning_.Trains(Tuning::kStem)));
    }
    return Pool(x, Pooling::kMax, WindowsOn(x, 3, 2, 1));
  }

  Value Block(int index, const v1::ResNet::Block& block, Value x) const {
    const std::string name = absl::StrCat("block_", index, "/");
    const bool trained = tuning_.Trains(index);
    Value y = x;
    for (int i = 0; i < block.convolutions_size(); ++i) {
      y = Convolve(absl::StrCat(name, "conv_", i), block.convolutions(i),
                   i > 0 ? Relu(y) : y, trained);
    }
    if (block.averages()) x = Pool(x, Pooling::kAverage, WindowsOn(x, 2, 2, 0));
    if (block.has_shortcut())
      x = Convolve(name + "shortcut", block.shortcut(), x, trained);
    return Relu(y + x);
  }

 private:
  // A convolution and its batch normalization.
  Value Convolve(const std::string& name, const v1::ResNet::Convolution& conv,
                 Value x, bool trained) const {
    const Value kernel =
        tuning_.weight(name + "/kernel",
                       {conv.size(), conv.size(),
                        x.size(2) / std::max(conv.groups(), 1), conv.filters()},
                       trained);
    const auto vector = [&](const char* part, bool is_trained) {
      return tuning_.weight(name + part, {conv.filters()}, is_trained);
    };
    const Value gamma = vector("/gamma", trained);
    const Value beta = vector("/beta", trained);
    const Value mean = vector("/moving_mean", false);
    const Value variance = vector("/moving_variance", false);
    const WindowGeometry windows =
        WindowsOn(x, conv.size(), conv.stride(), conv.size() / 2);

    // Fixed statistics go into the kernel and a bias, and cost the rows
    // nothing.
    const Value scale = gamma / Sqrt(variance + kBatchNormEpsilon);
    const Value shift = beta - mean * scale;
    const Value fixed = Convolution(x, kernel * scale, windows) + shift;
    if (!trained || !updater_) return fixed;

    const BatchNormalized batch = BatchNormalize(
        Convolution(x, kernel, windows), gamma, beta, kBatchNormEpsilon);
    const auto follow = [&](Value weight, Value of_batch) {
      updater_(weight, [&](Value moving) {
        return Fma(of_batch - moving, kBatchNormMomentum, moving);
      });
    };
    follow(mean, batch.mean);
    follow(variance, batch.variance * (batch.count / Max(batch.count - 1, 1)));
    return IfTraining(batch.output, fixed);
  }

  const Tuning& tuning_;
  const WeightUpdater& updater_;
};

}  // namespace

Value AddResNet(const v1::ResNet& model, Value image, const Tuning& tuning,
                const WeightUpdater& updater) {
  if (model.mean().empty() || model.deviation().empty()) {
    image.graph().Fail(BadInput("its description is damaged"));
    return image;
  }
  const ResNetBuilder builder(tuning, updater);
  Value x = builder.Stem(model, image);
  for (int i = 0; i < model.blocks_size() && x.graph().status().ok(); ++i)
    x = builder.Block(i, model.blocks(i), x);
  return x;
}

}  // namespace lockstep
