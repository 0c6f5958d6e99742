#include "common/job/retrieval_rules.h"

#include <algorithm>
#include <string>

#include <set>
#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/data/spec/input_specs.h"
#include "common/job/job_rules.h"

namespace lockstep {
namespace {

// A lane's logits then take 1 GiB.
constexpr int64_t kMostRowsPerLane = 1 << 14;

absl::Status CheckRetrievalKeys(const v1::JobSpec& job,
                                const JobOutput& output) {
  const v1::Output& spec = output.spec;
  for (const auto& [key, given] :
       {std::pair{output.Key("label"), !spec.label().empty()},
        {output.Key("reconstructs"), spec.has_reconstructs()},
        {output.Key("metrics"), !spec.metrics().empty()},
        {output.Key("standardize_label"), spec.has_standardize_label()},
        {"data.window", job.data().has_window()}}) {
    if (!given) continue;
    return BadInput(
        "%s: does not go with in_batch_softmax, which learns from pairs of a "
        "query and a candidate; remove this key",
        key);
  }
  if (LaneCount(job) < 1 || job.batch_size() < 2 * LaneCount(job) ||
      RowsPerLane(job) > kMostRowsPerLane) {
    return BadInput(
        "batch_size: in_batch_softmax takes its wrong answers from a row's "
        "lane, which must have 2 to %s rows, but %s are in %s; change "
        "batch_size or lanes",
        Grouped(kMostRowsPerLane), Counted(job.batch_size(), "row"),
        Counted(LaneCount(job), "lane"));
  }
  return absl::OkStatus();
}

// Those of some inputs. The only input of a job without names for them is "".
std::set<std::string> ColumnsOf(const v1::JobSpec& job,
                                const std::vector<int>& inputs) {
  std::set<std::string> columns;
  for (const int place : inputs) {
    if (job.data().inputs().empty()) return {""};
    const v1::InputSpec& input = job.data().inputs(place);
    const std::vector<std::string> features = NamedFeatures(input);
    columns.insert(features.begin(), features.end());
    for (const auto* list : {&input.ids().columns(), &input.text().columns(),
                             &input.text().pair()})
      columns.insert(list->begin(), list->end());
  }
  return columns;
}

absl::Status FindCandidateId(const v1::JobSpec& job, const JobOutput& output,
                             WiredTowers& towers) {
  const std::vector<v1::InputSpec> inputs = InputsOf(job.data());
  const v1::InBatchSoftmax& options = output.spec.loss().in_batch_softmax();
  if (!options.has_candidate_id()) {
    if (towers.inputs.size() == 1 &&
        inputs[towers.inputs[0]].ids().columns_size() == 1)
      towers.id_column = 0;
    return absl::OkStatus();
  }
  std::vector<std::string> names;
  for (const int input : towers.inputs) {
    const auto& columns = inputs[input].ids().columns();
    const auto found = std::ranges::find(columns, options.candidate_id());
    if (found != columns.end()) {
      towers.id_column = found - columns.begin();
      towers.inputs = {input};
      return absl::OkStatus();
    }
    names.insert(names.end(), columns.begin(), columns.end());
  }
  return BadInput(
      "%s.in_batch_softmax.candidate_id: the dot's second input reads no "
      "column %s under `ids`; %s",
      output.Key("loss"), Quoted(options.candidate_id()),
      names.empty() ? "give it one, or remove this key"
                    : "name one of " + QuotedList(names));
}

}  // namespace

absl::StatusOr<WiredTowers> FindTowers(const v1::JobSpec& job,
                                       const Wiring& wiring, int output) {
  const JobOutput own = OutputsOf(job)[output];
  ABSL_RETURN_IF_ERROR(CheckRetrievalKeys(job, own));
  const WiredLayer& last = wiring.layers[wiring.outputs[output]];
  if (last.spec == nullptr || !last.spec->has_dot() ||
      last.inputs.size() != 2) {
    return BadInput(
        "%s: in_batch_softmax needs a model that ends in the dot of two "
        "towers, as in {input: [query, candidate], dot: {axes: -1}}",
        own.Key("loss"));
  }
  WiredTowers towers = {.dot = wiring.outputs[output],
                        .query = last.inputs[0],
                        .candidate = last.inputs[1],
                        .inputs = wiring.InputsBehind(last.inputs[1])};
  // The right candidate could be found by what it shares with the query.
  const std::set<std::string> own_columns = ColumnsOf(job, towers.inputs);
  for (const std::string& column :
       ColumnsOf(job, wiring.InputsBehind(towers.query))) {
    if (!own_columns.contains(column)) continue;
    return BadInput(
        "%s: both towers read %s, which would give the answer away; give each "
        "tower columns of its own under data.inputs",
        last.key, column.empty() ? "the one input" : Quoted(column));
  }
  ABSL_RETURN_IF_ERROR(FindCandidateId(job, own, towers));
  return towers;
}

absl::Status CheckRetrieval(const v1::JobSpec& job, const Wiring& wiring) {
  const std::vector<JobOutput> outputs = OutputsOf(job);
  for (int i = 0; i < std::ssize(outputs); ++i) {
    if (outputs[i].spec.loss().has_in_batch_softmax())
      ABSL_RETURN_IF_ERROR(FindTowers(job, wiring, i).status());
  }
  return absl::OkStatus();
}

int64_t RowsPerLane(const v1::JobSpec& job) {
  return (job.batch_size() + LaneCount(job) - 1) / LaneCount(job);
}

}  // namespace lockstep
