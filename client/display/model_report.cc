#include "client/display/model_report.h"

#include <iostream>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/display/run_settings.h"
#include "client/display/sequence_report.h"
#include "common/base/messages.h"
#include "common/data/cells/calendar.h"
#include "common/data/features/row_encoder.h"
#include "common/data/features/row_layout.h"
#include "common/data/series/series_keys.h"
#include "common/job/job_rules.h"
#include "common/job/training_rules.h"

namespace lockstep::client {
namespace {

// A longer run of numeric columns, such as pixels, is shown as one line.
constexpr int kMostNumericLines = 40;

// Empty unless there are two classes.
std::string PositiveClass(const v1::Label& label) {
  if (label.classes().values_size() != 2) return "";
  return label.classes().values(PositiveIndex(label));
}

bool IsIdentity(const v1::Scaling& scaling) {
  return scaling.offset() == 0 && scaling.scale() == 1;
}

std::string ScalingText(const v1::Scaling& scaling) {
  if (IsIdentity(scaling)) return "as it is";
  if (scaling.has_origin()) {
    return absl::StrFormat("(x - %.15g) / %g",
                           scaling.origin() + scaling.offset(),
                           scaling.scale());
  }
  if (scaling.offset() == 0) return absl::StrFormat("x / %g", scaling.scale());
  return absl::StrFormat("(x %c %g) / %g", scaling.offset() < 0 ? '+' : '-',
                         std::abs(scaling.offset()), scaling.scale());
}

std::string CommonScalingText(const v1::DataSpec& data) {
  if (data.has_divide_by()) return absl::StrFormat("x / %g", data.divide_by());
  return data.standardize() ? "standardised" : "as it is";
}

std::string CategoriesText(const v1::Categories& categories) {
  std::vector<std::string> values = Names(categories);
  const size_t count = values.size();
  values.resize(std::min<size_t>(count, 3));
  std::string text =
      absl::StrFormat("%s (%s%s)", Counted(count, "value"), QuotedList(values),
                      count > 3 ? ", ..." : "");
  if (categories.rare_values() == 0) return text;
  return absl::StrFormat("%s; %s in %s share a slot", text,
                         Counted(categories.rare_values(), "rare value"),
                         Counted(categories.rare_rows(), "row"));
}

std::vector<std::string> CalendarParts(const v1::Calendar& calendar) {
  std::vector<std::string> parts;
  if (calendar.has_day()) parts = {"days", "day of month", "month", "weekday"};
  if (calendar.time_of_day())
    parts.insert(parts.end(), {"time of day", "hour"});
  return parts;
}

std::string_view KindName(const v1::Feature& feature) {
  if (feature.has_categories()) return "category";
  if (feature.has_calendar()) return "calendar";
  return feature.has_vector() ? "array" : "number";
}

std::string FeatureText(const v1::Encoding& encoding, const v1::DataSpec& data,
                        const v1::Feature& feature) {
  if (feature.constant())
    return "the same in every training row, so it has no effect";
  std::string text = ScalingText(feature.number());
  std::string filling = absl::StrFormat(
      "filled with %g", feature.number().origin() + feature.number().mean());
  if (feature.has_categories()) {
    text = CategoriesText(feature.categories());
    filling = "in the slot for unknown values";
  } else if (feature.has_vector()) {
    const auto& shape = feature.vector().shape();
    text = absl::StrCat(ShapeText({shape.begin(), shape.end()}), ", ",
                        CommonScalingText(data));
    filling = "filled with the means";
  } else if (feature.has_calendar()) {
    text = absl::StrJoin(CalendarParts(feature.calendar()), ", ");
    if (feature.calendar().has_order())
      text += "; read " + OrderName(feature.calendar().order());
    if (feature.calendar().has_zone())
      text += "; on the clock of " + Printable(feature.calendar().zone());
    filling = "as zeros";
  }
  if (encoding.window().carry_forward() &&
      (feature.has_number() || feature.has_vector()))
    filling = "filled with the value before";
  if (feature.missing_rows() == 0) return text;
  return absl::StrCat(text, "; ", Counted(feature.missing_rows(), "gap"), " ",
                      filling);
}

std::string ClassesText(const v1::Label& label) {
  const std::string positive = PositiveClass(label);
  return "classes " + QuotedList(Names(label.classes())) +
         (positive.empty() ? "" : "; the positive one is " + Quoted(positive));
}

std::vector<std::string> UnusedColumns(const v1::JobSpec& job,
                                       const v1::Encoding& encoding) {
  std::set<std::string> used = {job.data().weight(),
                                job.data().labels_from().key()};
  used.insert(job.data().label().begin(), job.data().label().end());
  for (const auto& columns :
       {FeatureColumns(encoding), KeyColumns(encoding.window())})
    used.insert(columns.begin(), columns.end());
  std::vector<std::string> unused(encoding.columns().begin(),
                                  encoding.columns().end());
  std::erase_if(
      unused, [&](const std::string& column) { return used.contains(column); });
  return unused;
}

Table ColumnTable(const v1::JobSpec& job, const v1::Encoding& encoding) {
  Table table = {{"column", "use", "encoding"}};
  const auto& features = encoding.features();
  AddSequenceColumns(encoding, table);
  for (int first = 0, end = 0; first < features.size(); first = end) {
    int64_t gaps = 0;
    for (end = first; end < features.size() && features[end].has_number();
         ++end)
      gaps += features[end].missing_rows();
    if (end - first > kMostNumericLines) {
      table.push_back({absl::StrCat(features[first].column(), " ... ",
                                    features[end - 1].column()),
                       Counted(end - first, "number"),
                       absl::StrCat(CommonScalingText(job.data()), "; ",
                                    Counted(gaps, "gap"))});
      continue;
    }
    end = std::max(end, first + 1);
    for (int i = first; i < end; ++i) {
      table.push_back({features[i].column(), std::string(KindName(features[i])),
                       FeatureText(encoding, job.data(), features[i])});
    }
  }
  if (job.data().has_weight())
    table.push_back({job.data().weight(), "weight", "of the row's loss"});
  for (int i = 0; i <= encoding.more_labels_size(); ++i) {
    const v1::Label& label = LabelAt(encoding, i);
    table.push_back({label.column(), "label",
                     label.has_classes() ? ClassesText(label)
                                         : ScalingText(label.number())});
  }
  return table;
}

std::string LossUnits(const v1::Label& label) {
  if (label.has_classes()) return "nats";
  return IsIdentity(label.number()) ? "the label's own units"
                                    : "standard deviations of the label";
}

Json ScalingJson(std::string_view column, const v1::Scaling& scaling) {
  return {{"column", column},
          {"kind", "number"},
          {"mean", scaling.origin() + scaling.mean()},
          {"offset", scaling.origin() + scaling.offset()},
          {"scale", scaling.scale()}};
}

Json CategoriesJson(std::string_view column, const v1::Categories& categories) {
  return {
      {"column", column}, {"kind", "category"}, {"values", Names(categories)}};
}

Json FeatureJson(const v1::Feature& feature) {
  Json object = {{"column", feature.column()}, {"kind", KindName(feature)}};
  if (feature.has_categories()) {
    object = CategoriesJson(feature.column(), feature.categories());
    object["rare_values"] = feature.categories().rare_values();
    object["rare_rows"] = feature.categories().rare_rows();
  } else if (feature.has_vector()) {
    object["shape"] = feature.vector().shape();
  } else if (feature.has_calendar()) {
    const v1::Calendar& calendar = feature.calendar();
    object["parts"] = CalendarParts(calendar);
    object["date_order"] =
        calendar.has_order() ? Json(OrderName(calendar.order())) : Json();
    object["time_zone"] = calendar.has_zone() ? Json(calendar.zone()) : Json();
  } else {
    object = ScalingJson(feature.column(), feature.number());
  }
  object["constant"] = feature.constant();
  object["missing_rows"] = feature.missing_rows();
  return object;
}

}  // namespace

void PrintDesign(const v1::JobSpec& job, const v1::Encoding& encoding,
                 const Architecture& architecture) {
  PrintTable(ColumnTable(job, encoding));
  if (const auto unused = UnusedColumns(job, encoding); !unused.empty()) {
    std::cout << "not used (left out by the job, or empty): "
              << QuotedList(unused) << '\n';
  }
  std::cout << SequenceText(job, encoding);
  Table layers = {{"layer", "output", "weights"},
                  {"input", ShapeText(architecture.input)}};
  for (const LayerSummary& layer : architecture.layers) {
    layers.push_back(
        {layer.name, ShapeText(layer.output), Grouped(layer.weights)});
  }
  layers.push_back({"total", "", Grouped(architecture.network.weight_count())});
  std::cout << '\n';
  PrintTable(layers);
  std::cout << "\nThe loss is " << CaseName(job.loss()) << ", measured in "
            << LossUnits(encoding.label()) << ".\n";
}

Json DesignJson(const v1::JobSpec& job, const v1::Encoding& encoding,
                const Architecture& architecture) {
  Json labels = Json::array();
  for (int i = 0; i <= encoding.more_labels_size(); ++i) {
    const v1::Label& label = LabelAt(encoding, i);
    labels.push_back(label.has_classes()
                         ? CategoriesJson(label.column(), label.classes())
                         : ScalingJson(label.column(), label.number()));
  }
  const std::string positive = PositiveClass(encoding.label());
  Json object = {{"name", job.name()},
                 {"features", Json::array()},
                 {"label", labels[0]},
                 {"labels", labels},
                 {"positive_class", positive.empty() ? Json() : Json(positive)},
                 {"weight_column",
                  job.data().has_weight() ? Json(job.data().weight()) : Json()},
                 {"unused_columns", UnusedColumns(job, encoding)},
                 {"input_shape", architecture.input},
                 {"layers", Json::array()},
                 {"weights", architecture.network.weight_count()},
                 {"text", TextJson(encoding)},
                 {"window", WindowJson(job)},
                 {"loss", CaseName(job.loss())}};
  for (const v1::Feature& feature : encoding.features())
    object["features"].push_back(FeatureJson(feature));
  for (const LayerSummary& layer : architecture.layers) {
    object["layers"].push_back({{"name", layer.name},
                                {"output_shape", layer.output},
                                {"weights", layer.weights}});
  }
  return object;
}

void PrintModel(const Model& model, bool json) {
  const v1::ModelInfo& info = model.info;
  const v1::Outcome& outcome = info.outcome();
  if (json) {
    Json object = DesignJson(info.job(), info.encoding(), model.architecture);
    object.update({{"digest", outcome.digest()},
                   {"rows", info.train_rows()},
                   {"steps", outcome.steps()},
                   {"epochs", outcome.epochs()},
                   {"delivered_epoch", outcome.delivered_epoch()},
                   {"metrics", MetricsJson(outcome.metrics())},
                   {"settings", SettingsJson(info.job())},
                   {"numerics_version", info.numerics_version()}});
    PrintJson(object);
    return;
  }
  Table table = {
      {"name", info.job().name()},
      {"trained", absl::StrFormat(
                      "for %s (%s) on %s%s", Counted(outcome.epochs(), "epoch"),
                      Counted(outcome.steps(), "step"),
                      Counted(info.train_rows(), ExampleName(info.job())),
                      outcome.delivered_epoch() > 0
                          ? absl::StrCat("; the weights are from epoch ",
                                         outcome.delivered_epoch())
                          : "")},
      {"metrics", MetricsText(outcome.metrics())},
      {"digest", outcome.digest()}};
  for (const std::string& setting : Assignments(SettingsJson(info.job())))
    table.push_back({"setting", setting});
  PrintTable(table);
  std::cout << '\n';
  PrintDesign(info.job(), info.encoding(), model.architecture);
}

}  // namespace lockstep::client
