// What a run with init_from takes over from that file: a model's encoding and
// weights, or only the weights if the file is plain tensors.
#pragma once

#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "common/formats/model_file.h"

namespace lockstep {

// The encoding that a job with init_from takes over from `model`. It is
// InvalidArgument if the job's layers do not fit the model's weights, or if the
// job asks for other preprocessing.
absl::StatusOr<v1::Encoding> InheritedEncoding(const v1::JobSpec& job,
                                               const Model& model);

// Whether an init_from file is plain tensors, which give only the first
// weights.
bool HoldsOnlyWeights(std::string_view file);

// The weights that a run starts from, out of the bytes of either kind of file.
// Without init_from, the file is that of the job's pretrained layers.
// It is InvalidArgument if they do not fit the job's network on `encoding`.
// It releases each part of the file once that has been copied.
absl::StatusOr<FloatPages> FirstWeights(const SharedBytes& file,
                                        const v1::JobSpec& job,
                                        const v1::Encoding& encoding,
                                        Releaser release = ReleaseNothing);

}  // namespace lockstep
