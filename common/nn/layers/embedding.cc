#include "common/nn/layers/embedding.h"

namespace lockstep {
namespace {

class Embedding final : public Layer {
 public:
  Embedding(const Shape& ids, const EmbeddingOptions& options)
      : ids_(ids),
        lookup_{.ids_per_row = ElementCount(ids),
                .entries = options.entries,
                .width = options.width,
                .others = options.others} {}

  Shape OutputShape() const override {
    Shape output = ids_;
    output.push_back(lookup_.out_width());
    return output;
  }

  std::vector<Parameter> Parameters() const override {
    return {{"embeddings",
             {lookup_.entries, lookup_.width},
             {.kind = Initializer::kUniform, .spread = 0.05F}}};
  }

  bool NeedsExtraKernels() const override { return true; }

  void Forward(const StepContext& step, const float* parameters, const float* x,
               float* y) override {
    lookup_.ids = x;
    step.device.extra()->LookUp(lookup_, step.rows, parameters, y);
  }

  void Backward(const StepContext& step, const BackwardPass& pass) override {
    for (size_t i = 0; i < step.subtrees.size(); ++i) {
      step.device.extra()->LookUpBackward(
          {lookup_, step.layout, step.subtrees[i], pass.dy,
           pass.gradients + i * pass.gradient_stride});
    }
  }

 private:
  const Shape ids_;
  Lookup lookup_;
};

}  // namespace

std::unique_ptr<Layer> NewEmbedding(const Shape& ids,
                                    const EmbeddingOptions& options) {
  return std::make_unique<Embedding>(ids, options);
}

}  // namespace lockstep
