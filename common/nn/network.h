// A sequential model's forward and backward pass. common/model builds one from
// a job, and Replica runs it.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "common/kernels/buffer.h"
#include "common/nn/layer.h"

namespace lockstep {

// A stack of layers, and the values that flow between them. The weights are
// one flat array that the caller owns. Until Reserve() it holds no memory to
// speak of, so building one is a cheap way to check shapes.
class Network {
 public:
  // `input` has at most kMaxElements elements.
  explicit Network(const Shape& input) : input_(input), output_(input) {}

  // Appends a layer that was made for output_shape(). Its parameters are named
  // "<name>/<parameter>". Fails if the network outgrows kMaxElements.
  absl::Status Add(std::string_view name, std::unique_ptr<Layer> layer);

  // Reinterprets the output, which moves no data. One size may be -1.
  absl::Status Reshape(Shape shape);

  // Makes the input packed rows, if the first layer can take them on `device`
  // and their one-hots are wide enough to gain by it. The results keep their
  // bits. Only the last segment lacks a one-hot. Call it before Reserve().
  void PackInput(Device& device, absl::Span<const PackedSegment> segments);
  bool packed() const { return packed_; }

  int64_t input_width() const { return ElementCount(input_); }
  int64_t output_width() const { return ElementCount(output_); }
  const Shape& output_shape() const { return output_; }
  const std::vector<Parameter>& parameters() const { return parameters_; }
  // For setting initializers and regularizers, or another shape of the same
  // size.
  absl::Span<Parameter> mutable_parameters() {
    return absl::MakeSpan(parameters_);
  }
  int64_t weight_count() const { return weight_count_; }

  std::vector<float> InitialWeights(uint64_t seed) const;

  // Allocates everything for batches of up to `rows` rows, and for training if
  // any `lanes` are held. Fails if the device lacks a layer's kernels.
  absl::Status Reserve(Device& device, int64_t rows, int lanes);

  // Outside training, Forward then takes a few rows at a time through the first
  // layers, so that no more than `values` lie between two of them. That keeps
  // large images in the cache. It ends where the weights would cost more to
  // read again.
  void KeepInCache(int64_t values);

  // Needs at least one layer.
  void Forward(const StepContext& step, const float* weights, const float* x,
               float* y);

  // The last layer's activation, which the loss's gradient must pass.
  Activation OutputActivation() const {
    return stages_.back().layer->OutputActivation();
  }

  // Follows Forward. Overwrites `gradients`, [step.subtrees, weight_count()].
  void Backward(const StepContext& step, const float* weights, const float* x,
                const float* y, const float* dy, float* gradients);

 private:
  struct Stage {
    std::string name;
    std::unique_ptr<Layer> layer;
    int64_t first_weight = 0;
    int64_t input_width = 0;
    Buffer<float> input;  // Empty in the first stage.
  };

  // Runs the stages from `begin` to before `end`.
  void ForwardPart(const StepContext& step, const float* weights, size_t begin,
                   size_t end, const float* x, float* y);

  size_t cached_stages_ = 0;
  int64_t cached_rows_ = 0;
  bool packed_ = false;
  Shape input_;
  Shape output_;
  std::vector<Stage> stages_;
  std::vector<Parameter> parameters_;
  int64_t weight_count_ = 0;
  // The backward pass alternates between them.
  Buffer<float> input_gradients_[2];
};

}  // namespace lockstep
