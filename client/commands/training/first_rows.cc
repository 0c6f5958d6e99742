#include "client/commands/training/first_rows.h"

#include <algorithm>
#include <memory>
#include <vector>

#include "absl/status/status_macros.h"
#include "common/data/pieces/packed_reader.h"
#include "common/data/series/series_table.h"
#include "common/data/spec/texts.h"
#include "common/encoder/sentence_encoder.h"
#include "common/job/data_needs.h"
#include "common/os/resource_limits.h"

namespace lockstep::client {
namespace {

// Passes texts on to an encoder, and keeps their tokens to show.
struct TokenRecorder final : TextVectors {
  absl::Status Encode(absl::Span<const std::string> texts,
                      absl::Span<float* const> vectors,
                      const Interrupted& interrupted) override {
    for (const std::string& text : texts)
      tokens.push_back(encoder->Tokens(text));
    return encoder->Encode(texts, vectors, interrupted);
  }

  std::unique_ptr<SentenceEncoder> encoder;
  std::vector<std::vector<int>> tokens;
};

// A label that the row lacks is NaN, which JSON writes as null.
Json ExampleJson(const RowLayout& layout, const float* packed) {
  std::vector<float> input(layout.input_width());
  std::vector<float> labels(layout.example_labels());
  std::vector<float> weights(labels.size());
  layout.Fill(packed,
              {.features = absl::MakeSpan(input),
               .labels = absl::MakeSpan(labels),
               .weights = absl::MakeSpan(weights)},
              0);
  Json example = {{"input", input}, {"label", labels[0]}, {"labels", labels}};
  if (layout.has_weight())
    example.update({{"weight", weights[0]}, {"weights", weights}});
  return example;
}

absl::StatusOr<Json> FirstWindows(const Storage& storage,
                                  const v1::JobSpec& job, const v1::Plan& plan,
                                  size_t count) {
  RowEncoder encoder(plan.encoding(), WeightColumns(job));
  SeriesTable table(plan.encoding(), encoder);
  ABSL_RETURN_IF_ERROR(table.Load(storage, DataConfigOf(job), plan, kTrainSet,
                                  NeverInterrupted));
  const Windows windows = table.Cut(job.data().window(), 0);
  Json rows = Json::array();
  for (size_t i = 0; i < std::min(count, windows.train.size()); ++i) {
    rows.push_back(
        ExampleJson(encoder.layout(), table.RowAt(windows.train[i])));
  }
  return rows;
}

}  // namespace

absl::StatusOr<Json> FirstRows(const Storage& storage,
                               const Submission& submission,
                               const v1::Plan& plan, size_t count) {
  const v1::JobSpec& job = submission.request.job();
  if (count == 0) return Json::array();
  if (plan.encoding().has_window())
    return FirstWindows(storage, job, plan, count);
  TokenRecorder recorder;
  if (const v1::Encoder* const encoder = EncoderOf(plan.encoding())) {
    ABSL_ASSIGN_OR_RETURN(
        recorder.encoder,
        SentenceEncoder::Create(*encoder, submission.encoder, UsableCores()));
  }
  PackedReader reader(storage, DataConfigOf(job), plan, kTrainSet, &recorder);
  std::vector<std::vector<float>> packed;
  for (int piece = 0; piece < reader.pieces() && packed.size() < count;
       ++piece) {
    const absl::Status read = reader.Read(
        piece, NeverInterrupted,
        [&](bool) {
          return packed.size() < count
                     ? packed.emplace_back(reader.layout().width()).data()
                     : nullptr;
        },
        [&] {
          return packed.size() < count ? absl::OkStatus()
                                       : absl::CancelledError();
        });
    // Cancelled only means that there are enough rows.
    if (!absl::IsCancelled(read)) ABSL_RETURN_IF_ERROR(read);
  }
  // The tokens of several texts would be recorded out of the rows' order.
  const bool has_tokens =
      std::ranges::count_if(TextsOf(plan.encoding()),
                            &v1::TextEncoding::has_encoder) == 1;
  Json rows = Json::array();
  for (size_t i = 0; i < packed.size(); ++i) {
    rows.push_back(ExampleJson(reader.layout(), packed[i].data()));
    if (has_tokens) rows.back()["tokens"] = recorder.tokens[i];
  }
  return rows;
}

}  // namespace lockstep::client
