#include "common/predict/predictor.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "absl/memory/memory.h"
#include "absl/status/status_macros.h"
#include "common/data/spec/image_options.h"
#include "common/data/spec/texts.h"
#include "common/job/job_rules.h"
#include "common/job/pretrained_layers.h"
#include "common/model/objective.h"
#include "common/predict/checking_device.h"
#include "common/predict/layer_graph.h"

namespace lockstep {
namespace {

void ClearValues(absl::Span<AddedColumn> columns) {
  for (AddedColumn& column : columns) {
    std::visit([](auto& values) { values.clear(); }, column.values);
    column.present.clear();
  }
}

// The batch size: large enough that each weight is read for many rows, and
// small enough that the layers' values stay in the cache.
int64_t RowsAtOnce(const ModelGraph& graph, bool packed, int64_t packed_width) {
  constexpr int64_t kValues = 1 << 21;
  int64_t each =
      (packed ? packed_width : graph.input().count()) + graph.output_width();
  for (const LayerSummary& layer : graph.layers()) {
    if (layer.kind != "input") each += layer.output.count();
  }
  return std::clamp<int64_t>(kValues / each, 1, 1024);
}

std::vector<float*> RowsFrom(float* first, int64_t width, int64_t count) {
  std::vector<float*> rows(count);
  for (int64_t i = 0; i < count; ++i) rows[i] = first + i * width;
  return rows;
}

// The last `count` rows of `values` belong to the examples that are not null.
// This moves each to its example's row, and leaves blanks for the null ones.
template <typename Value>
void SpreadOut(absl::Span<const float* const> examples, int64_t count,
               int64_t width, std::vector<Value>& values) {
  int64_t from = values.size();
  values.resize(from + (examples.size() - count) * width);
  int64_t to = values.size();
  for (size_t row = examples.size(); from < to; to -= width) {
    if (!examples[--row]) continue;
    from -= width;
    std::swap_ranges(&values[from], &values[from] + width, &values[to - width]);
  }
}

bool HoldsClasses(const AddedColumn& column) {
  return std::holds_alternative<std::vector<std::string>>(column.values) ||
         std::holds_alternative<std::vector<int64_t>>(column.values) ||
         std::holds_alternative<AddedColumn::NameLists>(column.values) ||
         std::holds_alternative<AddedColumn::SpanLists>(column.values);
}

// Logits that are NaN pick no class, so such a row's classes are missing. Each
// column's last rows are the examples'.
void DropUndecided(absl::Span<const float* const> examples,
                   const Scores& scores, absl::Span<AddedColumn> columns) {
  if (std::ranges::none_of(columns, HoldsClasses)) return;
  const float* row = scores.outputs.data();
  for (size_t i = 0; i < examples.size(); ++i) {
    if (!examples[i]) continue;
    const bool undecided = std::any_of(row, row + scores.width,
                                       [](float x) { return std::isnan(x); });
    row += scores.width;
    if (!undecided) continue;
    for (AddedColumn& column : columns) {
      if (HoldsClasses(column))
        std::span(column.present).last(examples.size())[i] = 0;
    }
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<Predictor>> Predictor::Create(Device& device,
                                                             const Model& model,
                                                             Options options) {
  const v1::Encoding& encoding = model.info.encoding();
  std::unique_ptr<SentenceEncoder> vectors;
  if (const v1::Encoder* const encoder = EncoderOf(encoding)) {
    ABSL_ASSIGN_OR_RETURN(
        vectors,
        SentenceEncoder::Create(*encoder, model.encoder, options.threads));
  }
  const bool weighted =
      !std::ranges::all_of(options.weights, &std::string::empty);
  // This matters only for a graph with wide values inside its layers.
  // Short texts leave most of a pretrained model's room untouched.
  const int64_t workspace_bytes =
      int64_t{HasPretrainedLayers(model.info.job()) ? 512 : 64} << 20;
  StepOptions step = ScoringOptions(model.info.job(), encoding, weighted);
  if (!options.scores) step.losses.clear();
  std::optional<LayerGraph> layer;
  if (!options.layer.empty()) {
    ABSL_ASSIGN_OR_RETURN(layer, GraphUpTo(model, options.layer));
    options.columns.layer_values = layer->graph.output_width();
  }
  std::optional<ModelGraph> with_loss;
  if (std::ranges::any_of(step.losses, &Loss::own)) {
    ABSL_ASSIGN_OR_RETURN(with_loss, GraphWithOwnLoss(model));
  }
  const ModelGraph& graph = layer       ? layer->graph
                            : with_loss ? *with_loss
                                        : model.graph;
  const bool by_lanes =
      std::ranges::count(step.losses, Loss::kInBatchSoftmax, &Loss::kind) > 0;
  const int lanes = by_lanes ? LaneCount(model.info.job()) : 1;
  const int64_t max_rows =
      by_lanes ? model.info.job().batch_size()
               : RowsAtOnce(graph, graph.GainsFromPacking(step.segments),
                            RowLayout(encoding, weighted).label());
  std::unique_ptr<Device> checking;
  if (model.unchecked) checking = NewCheckingDevice(device, *model.unchecked);
  // A replica without an optimizer only reads them.
  const absl::Span<float> weights(const_cast<float*>(model.weights.data()),
                                  model.weights.size());
  ABSL_ASSIGN_OR_RETURN(
      std::unique_ptr<Replica> replica,
      Replica::Create(checking ? *checking : device, graph, {weights},
                      {.step = step,
                       .max_rows = max_rows,
                       .held = {0, lanes},
                       .workspace_bytes = workspace_bytes}));
  ABSL_ASSIGN_OR_RETURN(const double penalty,
                        options.scores ? replica->Penalty() : 0.0);
  auto predictor = absl::WrapUnique(
      new Predictor(model, options, max_rows, penalty, std::move(vectors)));
  // A time series is packed whole, with its keys.
  if (layer && !encoding.has_window())
    predictor->encoder_.KeepInputs(layer->inputs);
  if (by_lanes) {
    predictor->lanes_.emplace(max_rows, lanes,
                              predictor->encoder_.layout().width());
  }
  const std::vector<ModelOutput> outputs =
      ModelOutputs(model.info.job(), encoding);
  for (int i = 0; !layer && i < std::ssize(outputs); ++i) {
    if (outputs[i].form != ModelOutput::kTags) continue;
    const auto [words, offset] =
        predictor->encoder_.WordsOf(outputs[i].label().tags_of());
    predictor->taggers_.emplace_back(outputs[i], i, *words, offset);
  }
  predictor->encoder_.CheckAgainstTraining();
  predictor->encoder_.DecodeImagesOn(options.threads);
  predictor->encoder_.CheckReads(model.unchecked.get());
  predictor->checking_device_ = std::move(checking);
  predictor->replica_ = std::move(replica);
  return predictor;
}

Predictor::Predictor(const Model& model, const Options& options,
                     int64_t max_rows, double penalty,
                     std::unique_ptr<SentenceEncoder> vectors)
    : model_(model),
      vectors_(std::move(vectors)),
      encoder_(model.info.encoding(), options.weights, vectors_.get()),
      has_images_(HasImages(model.info.encoding())),
      column_options_(options.columns),
      columns_(model.info, options.columns),
      max_rows_(max_rows),
      packed_(max_rows_ * encoder_.layout().width()),
      evaluator_(model, penalty) {}

void Predictor::SetColumns(const PredictionColumnOptions& options) {
  if (options == column_options_) return;
  column_options_ = options;
  columns_ = PredictionColumns(model_.info, options);
}

std::vector<float*> Predictor::PackedRows(int64_t rows) {
  return RowsFrom(packed_.data(), encoder_.layout().width(), rows);
}

absl::StatusOr<Scores> Predictor::Run(int64_t count, const LaneLayout& layout) {
  replica_->Stage(count);
  replica_->Evaluate(layout);
  ABSL_RETURN_IF_ERROR(model_.CheckStillSound());
  return replica_->Finish();
}

absl::Status Predictor::Predict(const Batch& batch,
                                absl::Span<const int> features,
                                absl::Span<AddedColumn> columns) {
  // A mapped file that has been cut short must not be touched.
  ABSL_RETURN_IF_ERROR(model_.CheckStillSound());
  ClearValues(columns);
  if (!has_images_) return PredictLoaded(batch, features, columns);
  int64_t done = 0;
  const auto skip_to = [&](int64_t row) -> absl::Status {
    const std::vector<const float*> none(row - done);
    done = row;
    return none.empty() ? absl::OkStatus() : Append(none, columns);
  };
  ABSL_RETURN_IF_ERROR(LoadImages(
      batch, features, [&](Batch& rows, int64_t first) -> absl::Status {
        ABSL_RETURN_IF_ERROR(skip_to(first));
        done += rows.rows();
        return PredictLoaded(rows, features, columns);
      }));
  return skip_to(batch.rows());
}

absl::Status Predictor::LoadImages(const Batch& batch,
                                   absl::Span<const int> features,
                                   ImageLoader::Visitor visit) {
  std::vector<ImageLoader::Column> images = encoder_.ImageColumns();
  for (ImageLoader::Column& image : images) {
    if (!features.empty()) image.index = features[image.index];
  }
  // Otherwise the encoder's own error does as well, and saves a decoding.
  const bool verifies =
      std::ranges::any_of(images, &ImageLoader::Column::skips_broken);
  ImageLoader loader(storage_, std::move(images), verifies);
  ABSL_RETURN_IF_ERROR(loader.Load(batch, NeverInterrupted, visit));
  encoder_.CountBroken(loader);
  return absl::OkStatus();
}

absl::Status Predictor::PredictLoaded(const Batch& batch,
                                      absl::Span<const int> features,
                                      absl::Span<AddedColumn> columns) {
  // If there is nothing to unpack, the rows go straight to the network. A
  // tagger needs them again.
  const bool plain = encoder_.layout().is_plain() && taggers_.empty();
  for (int64_t begin = 0; begin < batch.rows(); begin += max_rows_) {
    Batch part = batch.rows() <= max_rows_ ? batch.With(batch.values())
                                           : batch.Slice(begin, max_rows_);
    const std::vector<float*> rows =
        plain ? RowsFrom(replica_->NextBatch().features.data(),
                         encoder_.layout().input_width(), part.rows())
              : PackedRows(part.rows());
    ABSL_RETURN_IF_ERROR(
        encoder_.PackFeatures(part, part.AllRows(), rows, features));
    for (Tagger& tagger : taggers_) tagger.Start();
    ABSL_RETURN_IF_ERROR(Append({rows.data(), rows.size()}, columns));
    for (Tagger& tagger : taggers_)
      ABSL_RETURN_IF_ERROR(FinishTags(tagger, rows, columns));
  }
  return absl::OkStatus();
}

absl::Status Predictor::FinishTags(Tagger& tagger,
                                   absl::Span<float* const> rows,
                                   absl::Span<AddedColumn> columns) {
  std::vector<float> window(encoder_.layout().label());
  while (const int64_t count = std::min(tagger.pending(), max_rows_)) {
    const BatchSlots slots = replica_->NextBatch();
    for (int64_t i = 0; i < count; ++i) {
      tagger.WriteWindow(i, rows, absl::MakeSpan(window));
      Stage(window.data(), slots, i);
    }
    ABSL_ASSIGN_OR_RETURN(const Scores scores, Run(count));
    tagger.Take(scores, count);
  }
  tagger.Finish(columns_.OfTags(tagger.output(), columns));
  return absl::OkStatus();
}

void Predictor::Stage(const float* example, const BatchSlots& slots,
                      int64_t row) const {
  float* const input = &slots.features[row * replica_->programs().input_width];
  if (slots.packed) {
    std::copy_n(example, encoder_.layout().label(), input);
  } else if (input != example) {
    encoder_.layout().Unpack(example, input);
  }
}

absl::Status Predictor::PredictPacked(absl::Span<const float* const> examples,
                                      absl::Span<AddedColumn> columns) {
  ClearValues(columns);
  for (size_t begin = 0; begin < examples.size(); begin += max_rows_)
    ABSL_RETURN_IF_ERROR(Append(examples.subspan(begin, max_rows_), columns));
  return absl::OkStatus();
}

absl::Status Predictor::Append(absl::Span<const float* const> examples,
                               absl::Span<AddedColumn> columns) {
  const RowLayout& layout = encoder_.layout();
  const BatchSlots slots = replica_->NextBatch();
  int64_t count = 0;
  for (const float* const example : examples) {
    if (!example) continue;
    Stage(example, slots, count++);
    if (!column_options_.encoded) continue;
    auto& inputs = std::get<std::vector<float>>(columns.back().values);
    inputs.resize(inputs.size() + layout.input_width());
    layout.Unpack(example, &inputs[inputs.size() - layout.input_width()]);
  }
  ABSL_ASSIGN_OR_RETURN(const Scores scores, Run(count));
  columns_.Append(scores, count, columns);
  for (Tagger& tagger : taggers_) tagger.Take(scores, count);
  for (AddedColumn& column : columns) {
    column.present.resize(column.present.size() + examples.size(), 1);
    for (size_t i = 0; count < std::ssize(examples) && i < examples.size(); ++i)
      *(column.present.end() - examples.size() + i) = examples[i] != nullptr;
    std::visit(
        [&](auto& values) {
          SpreadOut(examples, count, std::max(column.width, 1), values);
        },
        column.values);
  }
  DropUndecided(examples, scores, columns);
  return absl::OkStatus();
}

absl::Status Predictor::Score(const Batch& values, const Batch& labels) {
  if (!has_images_) return ScoreLoaded(values, labels);
  return LoadImages(values, {}, [&](Batch& rows, int64_t first) {
    return ScoreLoaded(rows, labels.Slice(first, rows.rows()));
  });
}

absl::Status Predictor::ScoreLoaded(const Batch& values, const Batch& labels) {
  for (int64_t begin = 0; begin < values.rows(); begin += max_rows_) {
    Batch some_values = values.Slice(begin, max_rows_);
    Batch some_labels = labels.Slice(begin, max_rows_);
    const std::vector<float*> rows = PackedRows(some_values.rows());
    size_t count = 0;
    ABSL_RETURN_IF_ERROR(encoder_.PackLabelled(
        some_values, some_labels, [&](int /*row*/) { return rows[count++]; }));
    ABSL_RETURN_IF_ERROR(
        ScorePacked({rows.data(), count}, rows.size() - count));
  }
  return absl::OkStatus();
}

absl::Status Predictor::ScorePacked(absl::Span<const float* const> examples,
                                    int64_t unlabelled) {
  evaluator_.AddUnlabelled(unlabelled);
  if (!lanes_) {
    for (size_t begin = 0; begin < examples.size(); begin += max_rows_)
      ABSL_RETURN_IF_ERROR(ScoreBatch(examples.subspan(begin, max_rows_)));
    return absl::OkStatus();
  }
  for (const float* const example : examples) {
    if (lanes_->is_full()) {
      ABSL_RETURN_IF_ERROR(ScoreBatch(lanes_->Rows(), lanes_->layout()));
      lanes_->StartNext();
    }
    lanes_->Add(example);
  }
  return absl::OkStatus();
}

absl::Status Predictor::ScoreBatch(absl::Span<const float* const> examples,
                                   const LaneLayout& layout) {
  encoder_.layout().Fill(examples, replica_->NextBatch());
  ABSL_ASSIGN_OR_RETURN(const Scores scores, Run(examples.size(), layout));
  evaluator_.Add(scores, examples.size());
  return absl::OkStatus();
}

absl::StatusOr<Evaluation> Predictor::Evaluate() {
  if (lanes_)
    ABSL_RETURN_IF_ERROR(ScoreBatch(lanes_->Rows(), lanes_->layout()));
  return evaluator_.Result();
}

}  // namespace lockstep
