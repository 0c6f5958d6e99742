#include "common/nn/network.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"

namespace lockstep {

absl::Status Network::Add(std::string_view name, std::unique_ptr<Layer> layer) {
  const int64_t first_weight = weight_count_;
  for (Parameter& parameter : layer->Parameters()) {
    parameter.name = absl::StrCat(name, "/", parameter.name);
    parameter.offset = weight_count_;
    weight_count_ += ElementCount(parameter.shape);
    parameters_.push_back(std::move(parameter));
  }
  const int64_t input_width = output_width();
  output_ = layer->OutputShape();
  if (weight_count_ > kMaxElements || output_width() > kMaxElements) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "takes the model past the limit of %d %s; make it or its input smaller",
        kMaxElements,
        weight_count_ > kMaxElements ? "weights" : "values per row"));
  }
  stages_.push_back(
      {std::string(name), std::move(layer), first_weight, input_width});
  return absl::OkStatus();
}

absl::Status Network::Reshape(Shape shape) {
  const std::string wanted = ShapeText(shape);
  const auto all_positive = [&] {
    return !shape.empty() && std::ranges::min(shape) > 0;
  };
  if (const auto free = std::ranges::find(shape, -1); free != shape.end()) {
    *free = 1;
    if (all_positive()) *free = output_width() / ElementCount(shape);
  }
  if (!all_positive() || ElementCount(shape) != output_width()) {
    return absl::InvalidArgumentError(
        absl::StrFormat("cannot turn %s into %s; the sizes must multiply to "
                        "%d, and one of them may be -1",
                        ShapeText(output_), wanted, output_width()));
  }
  output_ = std::move(shape);
  return absl::OkStatus();
}

void Network::PackInput(Device& device,
                        absl::Span<const PackedSegment> segments) {
  // About how many terms of an ordinary MatMul cost as much as a packed one.
  constexpr int64_t kBreakEven = 24;
  int64_t packed = 0;
  int64_t unpacked = 0;
  for (const PackedSegment& each : segments) {
    packed += each.packed_width();
    unpacked += each.plain + each.one_hot;
  }
  packed_ = device.extra() != nullptr && unpacked >= kBreakEven * packed &&
            stages_.front().layer->TakePacked(segments);
  if (packed_) input_ = {packed};
}

std::vector<float> Network::InitialWeights(uint64_t seed) const {
  std::vector<float> weights(weight_count_);
  const Random random(seed, Random::kWeights);
  for (size_t i = 0; i < parameters_.size(); ++i) {
    const Parameter& parameter = parameters_[i];
    Initialize(parameter, random.Fork(i),
               absl::MakeSpan(weights).subspan(parameter.offset,
                                               ElementCount(parameter.shape)));
  }
  return weights;
}

absl::Status Network::Reserve(Device& device, int64_t rows, int lanes) {
  int64_t widest[2] = {0, 0};
  for (size_t i = 0; i < stages_.size(); ++i) {
    Stage& stage = stages_[i];
    if (stage.layer->NeedsExtraKernels() && device.extra() == nullptr) {
      return absl::InvalidArgumentError(
          absl::StrFormat("the layer %s cannot run on %s; use --device cpu",
                          stage.name, device.Description()));
    }
    if (lanes > 0) stage.layer->ReserveLanes(device, lanes);
    const bool needs_dx = lanes > 0 && stage.first_weight > 0;
    stage.layer->Reserve(device, rows, needs_dx);
    if (i > 0) stage.input = {device, rows * stage.input_width};
    if (needs_dx) widest[i % 2] = std::max(widest[i % 2], stage.input_width);
  }
  for (int i = 0; i < 2; ++i) input_gradients_[i] = {device, rows * widest[i]};
  return absl::OkStatus();
}

void Network::KeepInCache(int64_t values) {
  int64_t widest = 1;
  cached_stages_ = 0;
  while (cached_stages_ + 1 < stages_.size() &&
         stages_[cached_stages_ + 1].first_weight <= values / 4)
    widest = std::max(widest, stages_[++cached_stages_].input_width);
  cached_rows_ = std::max<int64_t>(values / widest, 1);
}

void Network::Forward(const StepContext& step, const float* weights,
                      const float* x, float* y) {
  if (step.training || cached_stages_ == 0)
    return ForwardPart(step, weights, 0, stages_.size(), x, y);
  Stage& next = stages_[cached_stages_];
  for (int64_t row = 0; row < step.rows; row += cached_rows_) {
    ForwardPart({step.device, std::min(cached_rows_, step.rows - row)}, weights,
                0, cached_stages_, x + row * input_width(),
                next.input.data() + row * next.input_width);
  }
  ForwardPart(step, weights, cached_stages_, stages_.size(), next.input.data(),
              y);
}

void Network::ForwardPart(const StepContext& step, const float* weights,
                          size_t begin, size_t end, const float* x, float* y) {
  for (size_t i = begin; i < end; ++i) {
    float* const output = i + 1 < end ? stages_[i + 1].input.data() : y;
    stages_[i].layer->Forward(step, weights + stages_[i].first_weight, x,
                              output);
    x = output;
  }
}

void Network::Backward(const StepContext& step, const float* weights,
                       const float* x, const float* y, const float* dy,
                       float* gradients) {
  // It ends at the first layer with parameters, which writes no dx.
  for (size_t i = stages_.size() - 1; dy != nullptr; --i) {
    const Stage& stage = stages_[i];
    BackwardPass pass = {.parameters = weights + stage.first_weight,
                         .x = i > 0 ? stage.input.data() : x,
                         .y = y,
                         .dy = dy,
                         .gradients = gradients + stage.first_weight,
                         .gradient_stride = weight_count_,
                         .first_weight = stage.first_weight};
    if (stage.first_weight > 0) {
      pass.activation_gradient = {stages_[i - 1].layer->OutputActivation(),
                                  pass.x};
      pass.dx = input_gradients_[i % 2].data();
    }
    stage.layer->Backward(step, pass);
    AnnounceGradients(step, pass);
    y = pass.x;
    dy = pass.dx;
  }
}

}  // namespace lockstep
