#include "common/model/model_outputs.h"

#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "tests/small_jobs.h"

namespace lockstep {
namespace {

TEST(ModelOutputsTest, EveryMetricOfAJobIsComputedUnderItsOwnName) {
  const auto& kinds = *v1::Metric::descriptor();
  v1::Encoding encoding;
  encoding.mutable_label()->mutable_number()->set_scale(1);
  for (int i = 0; i < kinds.field_count(); ++i) {
    v1::JobSpec job = SmallJob();
    v1::Metric::GetReflection()->MutableMessage(job.add_metrics(),
                                                kinds.field(i));
    const Metrics metrics = MetricsOf(job, encoding, ModelGraph({1}));
    const std::vector<double> sums(metrics.sum_count(), 1);
    const std::vector<AucSketch> sketches(metrics.sketch_count());
    EXPECT_EQ(metrics.Read(sums, sketches).back().first,
              kinds.field(i)->name());
  }
}

}  // namespace
}  // namespace lockstep
