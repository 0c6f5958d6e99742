// The first weights of a run whose encoding grew from that of its init_from
// model. A new category, word or id starts with the weights of the one for
// unknown values, so the grown model at first predicts as the old one did.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "common/formats/model_file.h"
#include "common/job/wiring.h"

namespace lockstep {

// Whether more values can be put among those of an input. On every way through
// the layers they must still lie side by side on the last axis when they reach
// one that mixes them with weights of its own. `constant` says that the
// column which gains them never varied in training.
bool CanWidenInput(const v1::JobSpec& job, const Wiring& wiring, int input,
                   bool constant);

// The model's weights, laid out for the job's network on `encoding`. Fails if
// they cannot be made to fit it.
// It releases the model's weights as it goes.
absl::StatusOr<FloatPages> GrownWeights(const Model& model,
                                        const v1::JobSpec& job,
                                        const v1::Encoding& encoding,
                                        Releaser release);

}  // namespace lockstep
