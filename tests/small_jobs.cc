#include "tests/small_jobs.h"

#include "common/job/job_rules.h"
#include "common/job/yaml_mapper.h"
#include "glog/logging.h"

namespace lockstep {

v1::JobSpec SmallJob(const std::vector<std::string>& overrides) {
  constexpr char kJob[] = R"(
name: small
data: {train: data.csv, label: y}
model: {dense: {units: 1}}
loss: mse
)";
  v1::JobSpec job;
  YamlMapper mapper;
  CHECK_EQ(mapper.Load("small.yaml", kJob, job), absl::OkStatus());
  for (const std::string& assignment : overrides)
    CHECK_EQ(mapper.Set(assignment, job), absl::OkStatus());
  CHECK_EQ(CheckJob(job), absl::OkStatus());
  return job;
}

}  // namespace lockstep
