// The one file that a run ends in. docs/formats.md describes it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/model/architecture.h"
#include "proto/model.pb.h"

namespace lockstep {

inline constexpr int kModelFormatVersion = 1;

struct Model {
  v1::ModelInfo info;
  Architecture architecture;
  std::vector<float> weights;
};

// `outcome` holds the digest of `weights`, which `parameters` divide up.
absl::StatusOr<std::string> EncodeModel(const v1::JobSpec& job,
                                        const v1::Plan& plan,
                                        const v1::Outcome& outcome,
                                        absl::Span<const Parameter> parameters,
                                        absl::Span<const float> weights);

// A file that is damaged, foreign or from a newer release is InvalidArgument.
absl::StatusOr<Model> DecodeModel(std::string_view bytes);
absl::StatusOr<Model> LoadModel(const std::string& path);

}  // namespace lockstep
