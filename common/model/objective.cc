#include "common/model/objective.h"

#include <algorithm>
#include <vector>

#include "common/data/columns/id_slots.h"
#include "common/data/features/row_layout.h"
#include "common/job/data_needs.h"
#include "common/job/job_rules.h"
#include "common/job/outputs.h"
#include "common/job/retrieval_rules.h"
#include "common/job/training_rules.h"
#include "common/nn/torch_rules.h"
#include "glog/logging.h"

namespace lockstep {
namespace {

Optimizer Make(const v1::Sgd& sgd) {
  return Optimizer::Sgd(sgd.learning_rate(), sgd.momentum(), sgd.nesterov());
}
Optimizer Make(const v1::Adam& adam) {
  return Optimizer::Adam(adam.learning_rate(), adam.beta_1(), adam.beta_2(),
                         adam.epsilon());
}
Optimizer Make(const v1::Adadelta& adadelta) {
  return Optimizer::Adadelta(adadelta.learning_rate(), adadelta.rho(),
                             adadelta.epsilon());
}
Optimizer Make(const v1::Rmsprop& rmsprop) {
  return Optimizer::Rmsprop(rmsprop.learning_rate(), rmsprop.rho(),
                            rmsprop.momentum(), rmsprop.epsilon());
}
Optimizer Make(const v1::Adagrad& adagrad) {
  return Optimizer::Adagrad(adagrad.learning_rate(),
                            adagrad.initial_accumulator_value(),
                            adagrad.epsilon());
}

Curve CurveOf(const v1::Curve& curve, int64_t steps_per_epoch) {
  return {{curve.at().begin(), curve.at().end()},
          {curve.factors().begin(), curve.factors().end()},
          curve.by_epoch() ? steps_per_epoch : 1};
}

Optimizer::Group Make(const v1::ParameterGroup& group,
                      const v1::TorchOptimizer& all, int64_t steps_per_epoch) {
  TorchOptions options = {
      .lr = group.lr(),
      .momentum = group.momentum(),
      .smoothing = group.smoothing(),
      .eps = group.eps(),
      .weight_decay = group.weight_decay(),
      .dampening = group.dampening(),
      .nesterov = group.nesterov(),
      .amsgrad = group.amsgrad(),
      .centered = group.centered(),
      .maximize = group.maximize(),
      .lr_decay = group.lr_decay(),
      .initial_accumulator_value = group.initial_accumulator_value(),
      .min_lr = group.min_lr()};
  if (group.has_lr_curve())
    options.lr_curve = CurveOf(all.curves(group.lr_curve()), steps_per_epoch);
  if (group.has_momentum_curve()) {
    options.momentum_curve =
        CurveOf(all.curves(group.momentum_curve()), steps_per_epoch);
  }
  switch (group.kind()) {
    case v1::ParameterGroup::KIND_ADAM:
      return TorchAdam(options);
    case v1::ParameterGroup::KIND_ADAMW:
      return TorchAdamW(options);
    case v1::ParameterGroup::KIND_SPARSE_ADAM:
      return TorchSparseAdam(options);
    case v1::ParameterGroup::KIND_RMSPROP:
      return TorchRmsprop(options);
    case v1::ParameterGroup::KIND_ADAGRAD:
      return TorchAdagrad(options);
    case v1::ParameterGroup::KIND_ADADELTA:
      return TorchAdadelta(options);
    case v1::ParameterGroup::KIND_SGD:
      break;
  }
  return TorchSgd(options);
}

// These two give an optimizer with its weight decay.
Optimizer WithDecay(const v1::TorchOptimizer& torch, int64_t steps_per_epoch) {
  std::vector<Optimizer::Group> groups;
  for (const v1::ParameterGroup& group : torch.groups())
    groups.push_back(Make(group, torch, steps_per_epoch));
  Optimizer made = Optimizer::OfGroups(std::move(groups));
  made.decay_and_clipping.norm_epsilon = 1e-6;  // As in clip_grad_norm_.
  return made;
}

template <typename Options>
Optimizer WithDecay(const Options& options, int64_t /*steps_per_epoch*/) {
  Optimizer made = Make(options);
  const auto& spared = options.exclude_from_weight_decay();
  made.decay_and_clipping = {.weight_decay = options.weight_decay(),
                             .spared = {spared.begin(), spared.end()}};
  return made;
}

Loss::Kind KindOfLoss(const v1::Loss& loss) {
  switch (loss.kind_case()) {
    case v1::Loss::kCrossEntropy:
    case v1::Loss::kFocalCrossEntropy:
      return Loss::kCrossEntropy;
    case v1::Loss::kBinaryCrossEntropy:
    case v1::Loss::kBinaryFocalCrossEntropy:
      return Loss::kBinaryCrossEntropy;
    case v1::Loss::kHuber:
      return Loss::kHuber;
    case v1::Loss::kMae:
      return Loss::kAbsoluteError;
    case v1::Loss::kMse:
      return Loss::kSquaredError;
    case v1::Loss::kQuantile:
      return Loss::kQuantile;
    case v1::Loss::kPoisson:
      return Loss::kPoisson;
    case v1::Loss::kCosineSimilarity:
      return Loss::kCosineSimilarity;
    case v1::Loss::kInBatchSoftmax:
      return Loss::kInBatchSoftmax;
    case v1::Loss::kGraph:
      return Loss::kValues;
    case v1::Loss::KIND_NOT_SET:
      break;
  }
  LOG(FATAL) << "the output has no loss";
}

Towers TowersOf(const v1::JobSpec& job, int output, const v1::Loss& loss) {
  const Wiring wiring = *Wiring::Of(job);
  const WiredTowers found = *FindTowers(job, wiring, output);
  Towers towers = {
      .dot = wiring.layers[found.dot].name,
      .query = wiring.layers[found.query].name,
      .candidate = wiring.layers[found.candidate].name,
      .normalize = wiring.layers[found.dot].spec->dot().normalize(),
      .temperature = static_cast<float>(loss.in_batch_softmax().temperature()),
      .lane_rows = RowsPerLane(job),
      .id_column = found.id_column};
  for (const int input : found.inputs)
    towers.inputs.push_back(wiring.layers[input].name);
  return towers;
}

void DescribeUnknownIds(const v1::Encoding& encoding, Towers& towers) {
  const auto& inputs = encoding.inputs();
  const int input =
      std::ranges::find(inputs, towers.inputs[0], &v1::InputEncoding::name) -
      inputs.begin();
  const int feature = IdFeaturesOf(encoding, input).at(towers.id_column);
  const v1::Ids& ids = encoding.features(feature).ids();
  const v1::Ids& owner = IdVocabulary(encoding, feature);
  towers.unknown_id = ids.first();
  towers.unknown_candidates = std::max(ids.unknown_ids(), owner.unknown_ids());
}

}  // namespace

Loss LossOf(const v1::Output& output) {
  const v1::Loss& spec = output.loss();
  const v1::CrossEntropy entropy = EntropyOptions(spec);
  Loss loss = {.kind = KindOfLoss(spec),
               .delta = static_cast<float>(spec.huber().delta()),
               .quantile = static_cast<float>(spec.quantile().quantile()),
               .label_smoothing = static_cast<float>(entropy.label_smoothing()),
               .soft_labels = entropy.soft_labels(),
               .ignores_negative = entropy.has_ignore_class(),
               .weight = static_cast<float>(output.loss_weight())};
  if (const v1::FocalCrossEntropy* const focal = FocalOptions(spec)) {
    loss.focus = {static_cast<float>(focal->gamma())};
    if (PicksOneClass(spec) || focal->apply_class_balancing())
      loss.focus->alpha = static_cast<float>(focal->alpha());
  }
  return loss;
}

std::vector<Loss> LossesOf(const v1::JobSpec& job) {
  const std::vector<JobOutput> outputs = OutputsOf(job);
  std::vector<Loss> losses;
  losses.reserve(outputs.size());
  for (int i = 0; i < std::ssize(outputs); ++i) {
    Loss& loss = losses.emplace_back(LossOf(outputs[i].spec));
    if (loss.kind == Loss::kInBatchSoftmax)
      loss.towers = TowersOf(job, i, outputs[i].spec.loss());
    loss.own = outputs[i].by_graph;
    if (!loss.own) continue;
    const auto& shape = GraphOfLoss(job)->labels(i).shape();
    loss.own_labels = ElementCount({shape.begin(), shape.end()});
  }
  return losses;
}

Optimizer OptimizerOf(const v1::JobSpec& job, int64_t steps_per_epoch) {
  Optimizer optimizer =
      VisitOptimizer(job.optimizer(), [&](const auto& options) {
        Optimizer made = WithDecay(options, steps_per_epoch);
        made.decay_and_clipping.clipnorm = options.clipnorm();
        made.decay_and_clipping.clipvalue = options.clipvalue();
        made.decay_and_clipping.global_clipnorm = options.global_clipnorm();
        if (options.use_ema()) {
          made.KeepAverage(
              {options.ema_momentum(), options.ema_overwrite_frequency()});
        }
        return made;
      });
  if (job.optimizer().has_adamw() &&
      !job.optimizer().adamw().has_weight_decay())
    optimizer.decay_and_clipping.weight_decay = 0.004;
  return optimizer;
}

StepOptions ScoringOptions(const v1::JobSpec& job, const v1::Encoding& encoding,
                           bool weighted) {
  StepOptions options = {.losses = LossesOf(job), .weighted = weighted};
  for (Loss& loss : options.losses) {
    if (loss.towers.id_column >= 0) DescribeUnknownIds(encoding, loss.towers);
  }
  for (const v1::Label* const label : LabelsOf(encoding)) {
    // Only the first token of a word has a tag.
    if (label->has_tags_of())
      options.losses[label->output()].ignores_negative = true;
  }
  // A window has several rows, so it is always unpacked.
  if (!encoding.has_window()) {
    const RowLayout layout(encoding, /*weight=*/false);
    options.segments.assign(layout.segments().begin(), layout.segments().end());
  }
  return options;
}

StepOptions TrainingOptions(const v1::JobSpec& job, const v1::Plan& plan,
                            bool shares_lanes) {
  StepOptions options = ScoringOptions(job, plan.encoding(), IsWeighted(job));
  options.optimizer = OptimizerOf(job, StepsPerEpoch(job, plan.train_rows()));
  options.sparsity = {std::min(job.batch_size(), plan.train_rows()),
                      shares_lanes};
  return options;
}

}  // namespace lockstep
