// The one file that a run ends in. docs/formats.md describes it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/model/architecture.h"
#include "common/tensors/safetensors.h"
#include "proto/model.pb.h"

namespace lockstep {

inline constexpr int kModelFormatVersion = 1;

struct Model {
  v1::ModelInfo info;
  Architecture architecture;
  std::vector<float> weights;
  // The file of the encoding's encoder. Checkpoints at a coordinator lack it.
  std::string encoder;
};

v1::ModelInfo DescribeModel(const v1::JobSpec& job, const v1::Plan& plan,
                            const v1::Outcome& outcome);

// The tensors point into `weights`, which `parameters` divide up.
absl::StatusOr<Safetensors> ModelContents(
    const v1::ModelInfo& info, absl::Span<const Parameter> parameters,
    absl::Span<const float> weights);
// Leaves the encoder out: see WithEncoder.
absl::StatusOr<std::string> EncodeModel(const Model& model);

// The network's weights, from the tensors of their names.
absl::StatusOr<std::vector<float>> WeightsIn(const Safetensors& file,
                                             const Network& network);

// A file that is damaged, foreign or from a newer release is InvalidArgument.
// A checkpoint gives the model that it holds.
absl::StatusOr<Model> DecodeModel(std::string_view bytes);
absl::Status CheckHasEncoder(const Model& model, const std::string& path);
// Of a model that is whole.
absl::StatusOr<Model> LoadModel(const std::string& path);
// The same from the `bytes` that were read there.
absl::StatusOr<Model> LoadModel(const std::string& path,
                                std::string_view bytes);

// Keep `message` in the metadata as JSON under `key`, beside its checksum.
absl::Status PutJson(const google::protobuf::Message& message,
                     const std::string& key, Safetensors& file);
absl::Status GetJson(const Safetensors& file, const std::string& key,
                     google::protobuf::Message& message);

// Checks that the metadata has a version under `key`, and none after `newest`.
absl::Status CheckVersion(const Safetensors& file, const std::string& key,
                          int newest);

}  // namespace lockstep
