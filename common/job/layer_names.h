// The names of a job's inputs and layers, which also name their weights.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "proto/job.pb.h"

namespace lockstep {

// How deep `residual` and `repeat` may lie inside each other.
inline constexpr int kMaxLayerDepth = 16;

// The layers inside a `residual` or a `repeat`. Any other layer has none.
const google::protobuf::RepeatedPtrField<v1::Layer>& InnerLayers(
    const v1::Layer& layer);
// The key of the one at `index`, given that of the layer which holds it.
std::string InnerKey(const v1::Layer& layer, const std::string& key, int index);

// Knows the names that a job gives, and makes up the others. The job must
// outlive it.
class LayerNames {
 public:
  // Where the job gives a name. An input has no `spec`.
  struct Given {
    const v1::Layer* spec = nullptr;
    std::string key;
    // The names that it needs first: those that it reads, and those of the
    // named layers before it that flow into it.
    std::vector<std::string> needs;
  };

  // Returns InvalidArgument if a name is given twice, or cannot be one.
  absl::Status Collect(const v1::JobSpec& job);

  const Given* Find(const std::string& name) const;
  std::vector<std::string> AllGiven() const;

  // The names on a way from `from` to `to` along what each needs, with both
  // ends. It is empty if there is none.
  std::vector<std::string> Path(const std::string& from,
                                const std::string& to) const;

  // The next of STEM, STEM_1, STEM_2, ... that nothing else has.
  std::string Next(const std::string& stem);

 private:
  absl::Status Add(const std::string& name, const std::string& name_key,
                   Given given);
  // `needs` are those of the value before the layer, and become its own.
  absl::Status CollectLayer(const v1::Layer& layer, const std::string& key,
                            int depth, std::vector<std::string>& needs);

  std::map<std::string, Given> given_;
  std::map<std::string, int> uses_;
  std::set<std::string> made_;
};

}  // namespace lockstep
