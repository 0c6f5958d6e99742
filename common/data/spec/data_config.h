// All that the data code is told about a job. It never sees the layers, the
// loss or the optimizer: common/job/data_needs.h boils them down to this.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "proto/job.pb.h"
#include "proto/plan.pb.h"

namespace lockstep {

// One of the network's inputs.
struct InputConfig {
  v1::InputSpec spec;
  std::string key = "data";  // Where the job has its keys, for messages.
  // The first input that goes into the same embedding table, or else itself.
  int vocabulary_owner = 0;
  // If an embedding that reads it has an input_dim: the least such number, and
  // the key of that layer.
  int64_t input_dim = 0;
  std::string embedding_key;
  // What the loss of an output that reconstructs it asks of its values.
  v1::Label::Range range = v1::Label::RANGE_ANY;
  // Whether a `pretrained` layer reads it.
  bool pretrained = false;
  // Whether an output has a tag for each word of its text.
  bool tagged = false;

  // If above 0, the features are ids of the user's own. They must be whole
  // numbers below this limit, and are not scaled.
  int64_t id_limit() const {
    return spec.has_text() || spec.has_ids() ? 0 : input_dim;
  }
};

// How to read a label column whose cells have any number of classes.
struct LabelLists {
  bool multiple = false;  // They are the classes that the row belongs to.
  int tags_of = -1;       // Or the tags of the words of this input's text.
  // Between the classes in a text. If empty, it is a comma, or white space
  // between tags.
  std::string separator;

  static LabelLists Of(const v1::Label& label) {
    return {label.multiple(), label.has_tags_of() ? label.tags_of() : -1,
            label.separator()};
  }
  bool has_tags() const { return tags_of >= 0; }
  bool has_any() const { return multiple || has_tags(); }
};

// One of the network's outputs.
struct OutputConfig {
  // Empty if it learns from the inputs alone.
  std::vector<std::string> labels;
  // Whether the labels name classes. Otherwise they are numbers in that range.
  bool has_classes = false;
  v1::Label::Range range = v1::Label::RANGE_ANY;
  // The column with its rows' weights, or empty.
  std::string weight;
  // Where the job names those columns, for messages.
  std::string label_key = "data.label";
  std::string weight_key = "data.weight";
  LabelLists lists;
};

// Says what to produce from the data. It only refers to `spec`, which must
// outlive it and whatever is made from it.
struct DataConfig {
  const v1::DataSpec& spec;
  std::vector<InputConfig> inputs;
  std::vector<OutputConfig> outputs;
  // Whether the run may extend an earlier encoding, so that the first pass has
  // to count the categories, words and ids that the encoding lacks.
  bool counts_new_values = false;
  // Decides the validation split and the order of the rows.
  uint64_t seed = 0;
  // Where a fit keeps counts that do not fit in memory.
  std::string scratch_folder;

  // The same settings with another spec, such as a copy that lasts longer.
  DataConfig With(const v1::DataSpec& other) const {
    return {other, inputs, outputs, counts_new_values, seed, scratch_folder};
  }

  // The label columns, output by output. A column may be there twice.
  std::vector<std::string> LabelColumns() const;
  // Each output's `weight`, or an empty list if none has one.
  std::vector<std::string> WeightColumns() const;
  bool HasWeightColumns() const { return !WeightColumns().empty(); }
};

// The columns that the job asks for by name, the LabelColumns() first.
std::vector<std::string> NamedColumns(const DataConfig& config);

// How often a run will go through its rows. The loader reads no further ahead
// than this, and drops from its cache what no later pass needs.
struct PassCounts {
  int64_t train = 1;
  int64_t validation = 1;
};

}  // namespace lockstep
