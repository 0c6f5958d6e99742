#include "common/plan/plan_rules.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/data/features/row_encoder.h"
#include "common/data/paths/limits.h"
#include "common/data/pieces/piece_reader.h"
#include "common/data/pieces/validation_split.h"
#include "common/formats/model_file.h"
#include "common/job/job_rules.h"
#include "common/job/training_rules.h"
#include "common/model/architecture.h"
#include "common/model/objective.h"
#include "common/plan/classes.h"

namespace lockstep {
namespace {

// In floats. A worker has up to three blocks at a time.
constexpr int64_t kUsualBlock = 32 << 20;
constexpr int64_t kLargestBlock = 1 << 30;
constexpr int64_t kChunk = 16 << 10;
// The places at which the data is read at once.
constexpr int64_t kFewestStrands = 64;
constexpr int64_t kMostStrands = 16'384;
// Each strand has a piece in the cache. More than the fewest may take this many
// floats.
constexpr int64_t kMostCached = int64_t{2} << 30;

absl::Status ScaleLabel(const v1::JobSpec& job,
                        const Architecture& architecture,
                        const NumberStatistics& target, v1::Scaling& scaling) {
  const v1::DataSpec& spec = job.data();
  scaling = target.Standardised();
  if (spec.has_standardize_label() ? spec.standardize_label()
                                   : architecture.ends_linear)
    return absl::OkStatus();
  scaling = target.Divided(1);
  if (scaling.mean() >= architecture.least_output &&
      scaling.mean() <= architecture.greatest_output)
    return absl::OkStatus();
  return BadInput(
      "model[%d]: the last activation gives values from %g to %g, but the "
      "label's mean is %g; remove that activation",
      LastSizedLayer(job), architecture.least_output,
      architecture.greatest_output, scaling.mean());
}

bool IsSortedByClass(const ValueCounts& classes, int64_t label_changes,
                     double rows) {
  double expected = rows;
  for (const v1::ValueCount& each : classes.Sorted())
    expected -= each.count() / rows * each.count();
  return classes.size() > 0 && label_changes < expected / 10;
}

// Enough that each class of sorted data has about its share of every block.
int64_t StrandsForClasses(int64_t classes, int64_t block_rows, int64_t width,
                          v1::Plan& plan) {
  const int64_t values = plan.train_rows() * width;
  const int64_t piece_values =
      std::max<int64_t>(values / PiecesOf(plan.train()).size(), 1);
  const int64_t strands =
      std::max(kFewestStrands,
               std::min({16 * classes, kMostStrands, block_rows,
                         values <= kMostCached ? kMostStrands
                                               : kMostCached / piece_values}));
  if (strands < 4 * classes) {
    plan.add_notes(absl::StrFormat(
        "the rows are sorted by their %s classes, and streaming can mix them "
        "from only %s places, which costs accuracy; shuffle the rows when you "
        "write them, or %s",
        Grouped(classes), Grouped(strands),
        strands >= block_rows ? "raise data.shuffle_rows"
                              : "write smaller row groups"));
  }
  return strands;
}

absl::StatusOr<int> FindClass(std::string_view key, const std::string& name,
                              const RowEncoder& encoder,
                              const v1::Label& label) {
  if (const std::optional<int> index = encoder.ClassOf(name)) return *index;
  const std::vector<std::string> known = Names(label.classes());
  return BadInput("%s: %s is not a class; %sthe classes are %s", key,
                  Quoted(name), Suggestion(name, known), QuotedList(known));
}

// Its index, of two. A model that the run starts from may have named one.
absl::StatusOr<int> ChoosePositive(const v1::DataSpec& data,
                                   const ValueCounts& classes,
                                   const v1::Encoding& encoding) {
  const v1::Label& label = encoding.label();
  const RowEncoder encoder(encoding);
  if (data.has_positive_class()) {
    return FindClass("data.positive_class", data.positive_class(), encoder,
                     label);
  }
  const auto& names = label.classes().values();
  if (label.has_positive_class() || !data.classes().empty() ||
      label.numbered() || IsUsualPositive(names[1], names[0]))
    return PositiveIndex(label);
  if (IsUsualPositive(names[0], names[1])) return 0;
  int64_t rows[2] = {};
  for (const v1::ValueCount& each : classes.Sorted()) {
    if (const std::optional<int> index = encoder.ClassOf(each.value()))
      rows[*index] += each.count();
  }
  return rows[0] < rows[1] ? 0 : 1;
}

absl::Status NamePositive(const v1::DataSpec& data, const ValueCounts& classes,
                          v1::Encoding& encoding) {
  const auto& names = encoding.label().classes().values();
  if (names.size() != 2) {
    if (!data.has_positive_class()) return absl::OkStatus();
    return BadInput(
        "data.positive_class: is for 2 classes, but there are %d, over which "
        "precision, recall and f1 are means; remove this key",
        names.size());
  }
  ABSL_ASSIGN_OR_RETURN(const int positive,
                        ChoosePositive(data, classes, encoding));
  encoding.mutable_label()->set_positive_class(names[positive]);
  for (v1::Label& label : *encoding.mutable_more_labels())
    label.set_positive_class(names[positive]);
  return absl::OkStatus();
}

absl::Status CheckFileSizes(const v1::JobSpec& job, const v1::Plan& plan) {
  // For the entries of the most tensors that a model has, and its metrics.
  constexpr int64_t kReserve = 2'000'000;
  ABSL_ASSIGN_OR_RETURN(const Safetensors described,
                        ModelContents(DescribeModel(job, plan, {}), {}, {}));
  const int64_t header = described.Serialize().size();
  const v1::Encoding& encoding = plan.encoding();
  if (header > kMaxPortableHeaderBytes - kReserve) {
    const auto largest = std::ranges::max_element(encoding.features(), {},
                                                  &v1::Feature::ByteSizeLong);
    const bool words = largest == encoding.features().end() ||
                       largest->ByteSizeLong() < encoding.text().ByteSizeLong();
    return BadInput(
        "data: the model file would need %s bytes to describe the columns, and "
        "the safetensors format has room for %s; %s",
        Grouped(header), Grouped(kMaxPortableHeaderBytes - kReserve),
        words ? "lower data.text.vocabulary"
              : absl::StrFormat("raise data.min_category_rows, or list the "
                                "largest, such as %s, under data.ignore",
                                Quoted(largest->column())));
  }
  const int64_t copies = 1 + OptimizerOf(job).RuleFor(1).slots() +
                         (job.has_early_stopping() ? 1 : 0);
  const int64_t checkpoint = copies * plan.weight_count() * sizeof(float) +
                             encoding.text().encoder().bytes() + 2 * header;
  if (checkpoint <= kMaxModelBytes - kReserve) return absl::OkStatus();
  return BadInput(
      "model: a checkpoint with its encoder would take %s bytes, and the limit "
      "is %s; make the layers smaller",
      Grouped(checkpoint), Grouped(kMaxModelBytes - kReserve));
}

}  // namespace

absl::Status CountSplit(const v1::JobSpec& job, v1::Plan& plan) {
  const int64_t rows = plan.train().labelled_rows();
  if (rows == 0) {
    return BadInput("data.train: no row has a value in the label column %s",
                    Quoted(job.data().label(0)));
  }
  plan.set_validation_rows(ValidationSplit(job, rows).validation_rows());
  plan.set_train_rows(rows - plan.validation_rows());
  if (job.data().validation_split() == 0 || job.data().has_window() ||
      (plan.train_rows() > 0 && plan.validation_rows() > 0))
    return absl::OkStatus();
  return BadInput(
      "data.validation_split: %g of %s leaves none for %s; change the share, "
      "or add rows",
      job.data().validation_split(), Counted(rows, "row"),
      plan.train_rows() == 0 ? "training" : "validation");
}

absl::Status FitLabel(const v1::JobSpec& job, const ValueCounts& classes,
                      absl::Span<const NumberStatistics> targets,
                      v1::Encoding& encoding) {
  ABSL_ASSIGN_OR_RETURN(const Architecture architecture,
                        BuildArchitecture(job, encoding));
  std::vector<std::string> names;
  for (const v1::ValueCount& each : classes.Sorted())
    names.push_back(each.value());
  for (int i = 0; i < job.data().label_size(); ++i) {
    v1::Label& label =
        i == 0 ? *encoding.mutable_label() : *encoding.add_more_labels();
    label.set_column(job.data().label(i));
    ABSL_RETURN_IF_ERROR(IsClassifier(job)
                             ? OrderClasses(job, names,
                                            architecture.network.output_width(),
                                            label)
                             : ScaleLabel(job, architecture, targets[i],
                                          *label.mutable_number()));
  }
  return absl::OkStatus();
}

absl::Status WeighClasses(const v1::JobSpec& job, const ValueCounts& classes,
                          v1::Plan& plan) {
  ABSL_RETURN_IF_ERROR(
      NamePositive(job.data(), classes, *plan.mutable_encoding()));
  const auto& asked = job.data().class_weight();
  if (asked.empty()) return absl::OkStatus();
  const auto& names = plan.encoding().label().classes().values();
  const RowEncoder encoder(plan.encoding());
  plan.mutable_class_weights()->resize(names.size(), 1);
  if (!asked[0].has_weight()) {
    const ValueCounts::List counts = classes.Sorted();
    double rows = 0;
    for (const v1::ValueCount& each : counts) rows += each.count();
    for (const v1::ValueCount& each : counts) {
      plan.set_class_weights(*encoder.ClassOf(each.value()),
                             rows / classes.size() / each.count());
    }
    return absl::OkStatus();
  }
  std::vector<bool> given(names.size());
  for (const v1::ClassWeight& each : asked) {
    ABSL_ASSIGN_OR_RETURN(const int index,
                          FindClass("data.class_weight", each.name(), encoder,
                                    plan.encoding().label()));
    if (given[index]) {
      return BadInput("data.class_weight: %s is listed twice",
                      Quoted(each.name()));
    }
    given[index] = true;
    plan.set_class_weights(index, each.weight());
  }
  return absl::OkStatus();
}

absl::Status ChooseStreaming(const v1::JobSpec& job, const ValueCounts& classes,
                             int64_t label_changes, v1::Plan& plan) {
  const v1::DataSpec& spec = job.data();
  const int64_t width = RowLayout(plan.encoding(), spec.has_weight()).width();
  const int64_t rows = plan.train_rows() + plan.validation_rows();
  if (spec.has_window() || (rows <= kMaxHeldValues / width && !spec.stream()))
    return absl::OkStatus();
  if (spec.has_stream() && !spec.stream()) {
    return BadInput(
        "data.stream: %s rows of %s values each pass the limit of %s values "
        "(1 GiB) in memory; remove this key",
        Grouped(rows), Grouped(width), Grouped(kMaxHeldValues));
  }
  if (spec.shuffle_rows() > kLargestBlock / width) {
    return BadInput("data.shuffle_rows: must be at most %s, which take 4 GiB",
                    Grouped(kLargestBlock / width));
  }
  const int64_t block = std::max(
      spec.has_shuffle_rows() ? spec.shuffle_rows() : kUsualBlock / width,
      std::min(job.batch_size(), plan.train_rows()));
  v1::Streaming& sizes = *plan.mutable_streaming();
  const int64_t wanted =
      spec.label_size() == 1 && IsSortedByClass(classes, label_changes,
                                                plan.train().labelled_rows())
          ? StrandsForClasses(classes.size(), block, width, plan)
          : kFewestStrands;
  sizes.set_strands_per_lane(std::max<int64_t>(wanted / plan.lanes(), 4));
  const int64_t strands = sizes.strands_per_lane() * plan.lanes();
  sizes.set_slice_rows((block + strands - 1) / strands);
  sizes.set_chunk_rows(
      std::max<int64_t>(std::min(kChunk / width, sizes.slice_rows() / 8), 1));
  return absl::OkStatus();
}

absl::Status CheckPlan(const v1::JobSpec& job, const v1::Plan& plan) {
  ABSL_RETURN_IF_ERROR(CheckScheduleLength(job, plan));
  return CheckFileSizes(job, plan);
}

}  // namespace lockstep
