// The property test of the graph, from a seed that a failure prints.
// LOCKSTEP_SEED=N replays one and shows its graph. LOCKSTEP_SEEDS=N runs more.
#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <map>
#include <set>
#include <string>

#include "common/graph/op_table.h"
#include "common/graph/ops.h"
#include "common/kernels/cpu/cpu_device.h"
#include "tests/devices/test_devices.h"
#include "tests/graph/float64_check.h"
#include "tests/graph/random_graph.h"
#include "tests/graph/workers.h"

namespace lockstep::graph::test {
namespace {

constexpr uint64_t kDefaultSeeds = 300;

// The ops that an example's results need, and what else is notable about it.
// It reads only the graph, and takes nothing on the generator's word.
std::set<std::string_view> FeaturesOf(const Example& e) {
  std::set<std::string_view> features;
  std::vector<Value> ends = e.outputs;
  for (const Objective& term : e.terms) ends.push_back(term.value);
  const std::vector<bool> live = NodesBehind(e.graph, ends);

  std::map<int, std::vector<const Node*>> readers;
  for (const Node& node : e.graph.nodes()) {
    if (!live[node.id]) continue;
    features.insert(node.op->name);
    for (const Value input : node.inputs) readers[input.id()].push_back(&node);
    if (node.op->function == Function::kSelect) features.insert("a mask");
  }
  const auto row_readers = [&](Value value) {
    std::set<const Node*> nodes;
    for (const Node* reader : readers[value.id()]) {
      if (reader->outputs[0].has_rows()) nodes.insert(reader);
    }
    return nodes.size();
  };
  for (const Example::Input& input : e.inputs) {
    if (!input.gradient || input.value.has_rows()) continue;
    if (input.replacement) features.insert("an update in place");
    if (row_readers(input.value) > 1) features.insert("a shared weight");
    for (const Node* reader : readers[input.value.id()]) {
      const Value result = reader->outputs[0];
      if (result.has_rows() || reader->op->view != nullptr) continue;
      if (row_readers(result) > 0) features.insert("an expression of weights");
      if (row_readers(input.value) > 0)
        features.insert("a weight used both ways");
    }
  }
  for (const Objective& term : e.terms) {
    if (!term.value.has_rows()) features.insert("a penalty");
  }
  const LaneLayout& batch = e.batch;
  if (e.terms.empty()) features.insert("only prediction");
  if (batch.lanes == 8) features.insert("eight lanes");
  if (batch.batch_rows < batch.lanes) features.insert("an empty lane");
  if (batch.batch_rows > 2 * batch.lanes) features.insert("long lanes");
  if (batch.batch_rows % batch.lanes != 0 && batch.phase > 0)
    features.insert("uneven lanes with a phase");
  return features;
}

class RandomGraphsTest : public testing::Test {
 protected:
  ~RandomGraphsTest() override {
    EXPECT_TRUE(UseCpuTarget(CpuTargets().front()).ok());
  }

  void Check(uint64_t seed) {
    const std::unique_ptr<Example> example = RandomExample(seed);
    CheckExample(*example);
    ASSERT_FALSE(HasFailure())
        << example->Text() << "\nreplay it with LOCKSTEP_SEED=" << seed;
    for (const std::string_view feature : FeaturesOf(*example))
      ++seen_[feature];
  }

  std::map<std::string_view, uint64_t> seen_;
  uint64_t near_kinks_ = 0;

 private:
  void CheckExample(Example& e) {
    ASSERT_EQ(e.graph.status(), absl::OkStatus());
    const std::vector<Floats> expected = ReferenceResults(e);
    if (!ExpectFloat64Agrees(e, expected, 2)) ++near_kinks_;

    std::vector<Compiled> programs;
    for (const bool fuse : {true, false})
      programs.emplace_back(e, CompileOptions{fuse, /*cache_floats=*/0});
    for (const int64_t floats : {40, 200, 1000, 5000})
      programs.emplace_back(e, CompileOptions{floats != 200, floats});
    std::set<std::string_view> kinds_of_group;
    for (const Compiled& compiled : programs) {
      for (const Group& group : compiled.program.groups) {
        if (group.rows >= e.batch.batch_rows) continue;
        kinds_of_group.insert(group.sum_floats > 0 ? "a group with lane sums"
                                                   : "a group without");
      }
    }
    for (const std::string_view kind : kinds_of_group) ++seen_[kind];

    const size_t exchanges = programs[0].program.exchanges.size();
    if (exchanges > 0) ++seen_["batch statistics"];
    if (exchanges > 2) ++seen_["several exchanges"];
    if (exchanges == 0 && !e.terms.empty()) ++seen_["training in chunks"];

    // One device takes every split and every size of chunk. Each of the others
    // takes the plainest cluster and a random one.
    const int splits = 1 << (e.batch.lanes - 1);
    const auto any_chunk = [&] {
      return e.draws.Between(1, e.batch.batch_rows);
    };
    std::vector<Cluster> clusters(splits);
    for (int cuts = 0; cuts < splits; ++cuts) clusters[cuts] = {cuts};
    for (int64_t rows = 1; rows < e.batch.batch_rows; ++rows) {
      clusters.push_back({0, rows});
      clusters.push_back({e.draws.Between(1, splits - 1), rows});
    }
    for (const DeviceChoice& choice : AllDevices()) {
      const std::unique_ptr<Device> device = choice.create();
      for (const Compiled& compiled : programs) {
        for (const Cluster& cluster : clusters)
          ASSERT_TRUE(GivesBits(expected, *device, compiled, cluster));
      }
      clusters = {{}, {e.draws.Between(0, splits - 1), any_chunk()}};
    }
  }
};

TEST_F(RandomGraphsTest, AgreeWithFloat64AndAlwaysGiveTheSameBits) {
  if (const char* const seed = std::getenv("LOCKSTEP_SEED")) {
    std::cout << RandomExample(std::stoull(seed))->Text() << "\n" << std::flush;
    return Check(std::stoull(seed));
  }
  const char* const wanted = std::getenv("LOCKSTEP_SEEDS");
  const uint64_t seeds = wanted ? std::stoull(wanted) : kDefaultSeeds;
  for (uint64_t seed = 0; seed < seeds && !HasFailure(); ++seed) {
    // A CHECK would otherwise end the program without it.
    std::cout << "\rseed " << seed << std::flush;
    Check(seed);
  }
  std::cout << "\n" << near_kinks_ << " lay too near a kink for float64\n";
  if (HasFailure() || seeds < kDefaultSeeds) return;

  EXPECT_LT(near_kinks_, seeds / 20);
  for (const char* feature :
       {"a shared weight", "a mask", "an expression of weights",
        "a weight used both ways", "a penalty", "an update in place",
        "only prediction", "a group with lane sums", "a group without",
        "eight lanes", "an empty lane", "long lanes",
        "uneven lanes with a phase", "batch statistics", "several exchanges",
        "training in chunks"}) {
    EXPECT_GT(seen_[feature], seeds / 10) << feature;
  }
  for (const Op* op : StoredOps()) EXPECT_GT(seen_[op->name], 0) << op->name;
  for (const Op* op : {&kPackedMatMul, &kCrossEntropy, &kDropout, &kLaneTotal,
                       &kLaneSum, &kStopGradient, &kUniform})
    EXPECT_GT(seen_[op->name], 0) << op->name;
}

}  // namespace
}  // namespace lockstep::graph::test
