// The layer `graph`, whose nodes may come from any job.
#include <random>
#include <string>
#include <vector>

#include "common/graph/op_table.h"
#include "common/kernels/cpu/cpu_device.h"
#include "common/model/architecture.h"
#include "common/model/objective.h"
#include "common/nn/replica.h"
#include "tests/new_replica.h"
#include "tests/small_jobs.h"
#include "tests/status_assertions.h"

namespace lockstep {
namespace {

// 0 is the input and 1 the label. The weights are 2 to 4.
v1::JobSpec GraphJob(std::vector<std::string> changes = {}) {
  changes.insert(changes.begin(),
                 {R"(model=[graph: {
      inputs: [[2]], labels: [[1]],
      weights: [{name: kernel, shape: [2, 1]}, {name: scale, shape: [1]},
                {name: mean, shape: [1], trainable: false, update: 7}],
      nodes: [{op: matmul, inputs: [0, 2], integers: [0]},
              {op: batch_norm, inputs: [5, 3, 3], number: 0.001},
              {op: batch_mean, inputs: [6]},
              {op: dropout, inputs: [6], number: 0.5},
              {op: sub, inputs: [5, 4]},
              {op: if_training, inputs: [8, 9]},
              {op: sub, inputs: [10, 1]},
              {op: mul, inputs: [11, 11]},
              {op: abs, inputs: [1]}],
      output: 10, loss: [{sum: 12, mean: true}, {sum: 12, count: 13}]}])",
                  "loss={graph: {predicts: numbers}}",
                  "optimizer={torch: {groups: [{kind: adam, lr: 1}]}}"});
  return SmallJob(changes);
}

absl::Status Refusal(const std::string& change) {
  return BuildArchitecture(GraphJob({"model.0.graph." + change}), Shape{2})
      .status();
}

TEST(OpGraphTest, OnlyTrainingHasTheBatchAndOnlyScoringTheLabels) {
  ASSERT_OK_AND_ASSIGN(const Architecture built,
                       BuildArchitecture(GraphJob(), Shape{2}));
  std::vector<std::string_view> stored;
  const ModelGraph resolved =
      built.model.Resolved(ModelGraph::Mode::kPrediction);
  for (const graph::Node& node : resolved.graph().nodes()) {
    if (node.op != &graph::kInput) stored.push_back(node.op->name);
  }
  EXPECT_THAT(stored, testing::ElementsAre("matmul", "sub"));

  const auto device = NewCpuDevice(1);
  const auto replica =
      *NewReplica(*device, built.model, {2, 3, 1, 1}, {{LossesOf(GraphJob())}});
  const BatchSlots batch = replica->NextBatch();
  batch.features[0] = batch.features[1] = 1;
  batch.labels[0] = -3;
  replica->Stage(1);
  replica->Evaluate();
  ASSERT_OK_AND_ASSIGN(const Scores scores, replica->Finish());
  EXPECT_THAT(scores.outputs, testing::ElementsAre(4));
  EXPECT_THAT(scores.terms, testing::ElementsAre(49, 49, 3));
}

TEST(OpGraphTest, MistakesAreNamed) {
  for (const auto& [change, message] : {
           std::pair("inputs=[[3]]",
                     "takes rows of the shape [3], but gets [2]"),
           {"nodes.0.op=fft", "nodes[0]: this lockstep has no op \"fft\""},
           {"nodes.0.inputs=[0, 5]", "nodes[0]: there is no earlier value 5"},
           {"nodes.2.inputs=[5]", "no op \"batch_mean\" for those inputs"},
           {"output=8", "nor an op that only training has"},
           {"output=11", "need neither labels"},
           {"output=2", "its output must have rows"},
           {"loss.0.sum=0", "must be one number for each row"},
           {"weights.1.name=kernel", "each weight needs a name of its own"},
           {"weights.1.group=1",
            "groups: has 1, but graph/scale is in the group 1"},
           {"weights.2.update=5",
            "updates a weight with a value of another shape"},
       }) {
    EXPECT_THAT(Refusal(change).message(), testing::HasSubstr(message))
        << change;
  }
}

// Changes one number or op of the graph.
void Mutate(std::mt19937& random, v1::OpGraph& graph) {
  const auto below = [&](size_t count) {
    return static_cast<int>(random() % count);
  };
  const int value = below(15);
  v1::OpGraph::Node& node = *graph.mutable_nodes(below(graph.nodes_size()));
  const std::vector<std::string_view> others = {
      "dropout",        "uniform",     "batch_norm",    "batch_mean",
      "batch_variance", "if_training", "stop_gradient", "cross_entropy"};
  switch (below(8)) {
    case 0:
      return node.set_op(
          graph::StoredOps()[below(graph::StoredOps().size())]->name);
    case 1:
      return node.set_op(others[below(others.size())]);
    case 2:
      return graph.set_output(value);
    case 3:
      return graph.mutable_weights(below(3))->set_update(value);
    case 4:
      return graph.mutable_loss(below(2))->set_sum(value);
    case 5:
      return graph.mutable_loss(below(2))->set_count(value);
    default:
      node.set_inputs(below(node.inputs_size()), value);
  }
}

TEST(OpGraphTest, AnyGraphIsRefusedOrTakesAStep) {
  const auto device = NewCpuDevice(1);
  const v1::JobSpec sound = GraphJob();
  int trained = 0;
  for (int seed = 0; seed < 4000; ++seed) {
    std::mt19937 random(seed);
    v1::JobSpec job = sound;
    for (int i = 0; i <= seed % 3; ++i)
      Mutate(random, *job.mutable_model(0)->mutable_graph());
    const absl::StatusOr<Architecture> built = BuildArchitecture(job, Shape{2});
    if (!built.ok()) continue;
    const ModelGraph stored =
        built->model.Resolved(ModelGraph::Mode::kPrediction);
    for (const graph::Node& node : stored.graph().nodes()) {
      ASSERT_TRUE(node.op == &graph::kInput ||
                  graph::FindStoredOp(node.op->name))
          << seed;
    }
    const auto replica = NewReplica(*device, built->model, {2, 3, 1, 1},
                                    {{LossesOf(job), OptimizerOf(job)}});
    ASSERT_OK(replica.status()) << seed;
    (*replica)->Stage(1);
    (*replica)->ForwardBackward({.batch_rows = 1});
    (*replica)->Update(1);
    ++trained;
  }
  EXPECT_GT(trained, 300);
}

}  // namespace
}  // namespace lockstep
