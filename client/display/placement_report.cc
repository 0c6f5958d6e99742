#include "client/display/placement_report.h"

#include <algorithm>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "common/base/messages.h"

namespace lockstep::client {
namespace {

double StepSeconds(const v1::Placement& placement) {
  return placement.reading_seconds() + placement.computing_seconds() +
         placement.waiting_seconds();
}

std::string TrialText(const v1::Trial& trial) {
  const auto [fewest, most] = std::ranges::minmax(trial.lanes());
  return absl::StrFormat("%s with %s%s: %.3f ms a step",
                         Counted(trial.lanes_size(), "worker"),
                         fewest < most ? absl::StrCat(fewest, " to ") : "",
                         Counted(most, "lane"), trial.step_seconds() * 1000);
}

}  // namespace

Json PlacementJson(const v1::Placement& placement) {
  Json trials = Json::array();
  for (const v1::Trial& trial : placement.trials()) {
    trials.push_back(
        {{"lanes", trial.lanes()}, {"step_seconds", trial.step_seconds()}});
  }
  return {
      {"reason", placement.reason()},
      {"spare_workers", placement.spare_workers()},
      {"trials", trials},
      {"step_seconds", StepSeconds(placement) > 0
                           ? Json{{"reading", placement.reading_seconds()},
                                  {"computing", placement.computing_seconds()},
                                  {"waiting", placement.waiting_seconds()}}
                           : Json()},
      {"reduce", placement.among_workers() ? "workers" : "coordinator"},
      {"coordinator_bytes_per_step", placement.coordinator_bytes_per_step()}};
}

void DescribePlacement(const v1::Placement& placement, Table& table) {
  if (!placement.spare_workers().empty())
    table.push_back({"spare", absl::StrJoin(placement.spare_workers(), ", ")});
  table.push_back({"placement", placement.reason()});
  for (const v1::Trial& trial : placement.trials()) {
    if (!trial.lanes().empty()) table.push_back({"measured", TrialText(trial)});
  }
  if (const double step = StepSeconds(placement); step > 0) {
    table.push_back(
        {"step",
         absl::StrFormat(
             "%.3f ms: %.0f%% reading, %.0f%% computing, %.0f%% waiting",
             step * 1000, placement.reading_seconds() / step * 100,
             placement.computing_seconds() / step * 100,
             placement.waiting_seconds() / step * 100)});
  }
  if (placement.among_workers()) {
    table.push_back({"sums", "worker to worker"});
  } else if (placement.coordinator_bytes_per_step() > 0) {
    table.push_back(
        {"sums",
         absl::StrCat(Counted(placement.coordinator_bytes_per_step(), "byte"),
                      " a step through the coordinator")});
  }
}

}  // namespace lockstep::client
