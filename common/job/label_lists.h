// Finds the outputs whose label column has a list of classes in each cell. The
// network decides, and not the cells: "Yes, often" is one class for a model
// with one logit, and two for a model with a logit for each class.
#pragma once

#include <vector>

#include "absl/status/status.h"
#include "common/data/spec/data_config.h"
#include "common/job/outputs.h"

namespace lockstep {

// One for each of OutputsOf(). A binary loss on several logits reads `multiple`
// classes, and a cross-entropy on each token of a text reads tags.
std::vector<LabelLists> LabelListsOf(const v1::JobSpec& job);

// Whether the job says in so many words that the cells are lists. Otherwise a
// column without any list shows a mistake in the network, such as a missing
// pooling layer.
bool InsistsOnLists(const v1::Output& output);

// Refuses the keys that need lists where there are none, and the reverse.
absl::Status CheckLabelLists(const JobOutput& output, const LabelLists& lists);

}  // namespace lockstep
