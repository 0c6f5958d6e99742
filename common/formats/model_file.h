// The model file that every run ends in. It is safetensors, with the graph and
// the preprocessing in its metadata, so it predicts from raw rows with nothing
// else. docs/formats.md describes it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/nn/model_graph.h"
#include "common/tensors/safetensors.h"
#include "proto/model.pb.h"

namespace lockstep {

inline constexpr int kModelFormatVersion = 2;

struct Model {
  v1::ModelInfo info;
  ModelGraph graph;
  std::vector<float> weights;
  // The pretrained text encoder's file, if the model has one. It is empty in
  // the checkpoints that a coordinator stores (common/tensors/encoder_file.h).
  std::string encoder;
};

// The file's description. It leaves out the job's paths and whatever else does
// not affect the model.
v1::ModelInfo DescribeModel(const v1::JobSpec& job, const v1::Plan& plan,
                            const v1::Outcome& outcome);

// The file's metadata and tensors. The tensors point into `weights`.
absl::StatusOr<Safetensors> ModelContents(const v1::ModelInfo& info,
                                          const ModelGraph& graph,
                                          absl::Span<const float> weights);
// The file's bytes without the text encoder, which WithEncoder() adds.
absl::StatusOr<std::string> EncodeModel(const Model& model);

// Gathers a model's weights from the tensors that have its parameters'
// names. Returns InvalidArgument if one is missing or has another shape.
absl::StatusOr<std::vector<float>> WeightsIn(const Safetensors& file,
                                             const ModelGraph& graph);

// A file that is damaged, foreign or from a newer release is InvalidArgument.
// A checkpoint gives the model that it holds.
absl::StatusOr<Model> DecodeModel(std::string_view bytes);
// Returns InvalidArgument if the model needs a text encoder that the file at
// `path` did not hold.
absl::Status CheckHasEncoder(const Model& model, const std::string& path);
// Reads and decodes a local or S3 file, and checks that it has its encoder.
absl::StatusOr<Model> LoadModel(const std::string& path);
// The same for `bytes` that have already been read from `path`.
absl::StatusOr<Model> LoadModel(const std::string& path,
                                std::string_view bytes);

}  // namespace lockstep
