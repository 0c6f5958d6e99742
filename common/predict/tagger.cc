#include "common/predict/tagger.h"

#include <algorithm>
#include <numeric>
#include <span>

#include "common/kernels/portable/softmax.h"

namespace lockstep {
namespace {

// Makes the spans of one text, which must be asked for from left to right.
class SpanMaker {
 public:
  SpanMaker(const WordRow& row, absl::Span<const float> probabilities)
      : row_(row), probabilities_(probabilities) {}

  // Of the words from `begin` to before `end`.
  TextSpan Next(int begin, int end, const std::string& type) {
    const std::string_view text = row_.text;
    const size_t from = row_.words[begin].begin;
    characters_ += CountCharacters(text.substr(bytes_, from - bytes_));
    bytes_ = from;
    const std::string_view own =
        text.substr(from, row_.words[end - 1].end - from);
    const double sum = std::accumulate(probabilities_.begin() + begin,
                                       probabilities_.begin() + end, 0.0);
    return {std::string(own), type, characters_,
            characters_ + CountCharacters(own),
            static_cast<float>(sum / (end - begin))};
  }

 private:
  const WordRow& row_;
  const absl::Span<const float> probabilities_;
  // Where the last span started.
  size_t bytes_ = 0;
  int64_t characters_ = 0;
};

}  // namespace

std::vector<Tagger::Window> Tagger::WindowsOf(int row) const {
  const WordRow& words = words_.rows()[row];
  std::vector<Window> windows = {{.row = row}};
  while (true) {
    Window& last = windows.back();
    last.end = words_.End(words, last.first);
    if (last.end == words.size()) return windows;
    const auto middle = std::ranges::lower_bound(
        words.starts, words.starts[last.first] + (words_.room() + 1) / 2);
    const int next =
        std::min(static_cast<int>(middle - words.starts.begin()), last.end);
    last.end = (next + last.end + 1) / 2;
    windows.push_back({.row = row, .first = next, .begin = last.end});
  }
}

void Tagger::Start() {
  const int rows = static_cast<int>(words_.rows().size());
  taken_ = 0;
  rows_.assign(rows, {});
  windows_.resize(rows);
  for (int row = 0; row < rows; ++row) {
    const std::vector<Window> own = WindowsOf(row);
    windows_[row] = own[0];
    windows_.insert(windows_.end(), own.begin() + 1, own.end());
  }
}

void Tagger::WriteWindow(int64_t i, absl::Span<float* const> rows,
                         absl::Span<float> packed) const {
  const Window& window = windows_[taken_ + i];
  std::copy_n(rows[window.row], packed.size(), packed.data());
  words_.Write(words_.rows()[window.row], window.first, &packed[offset_]);
}

void Tagger::Take(const Scores& scores, int64_t count) {
  const int64_t classes = meaning_.classes;
  for (int64_t i = 0; i < count; ++i) {
    const Window& window = windows_[taken_++];
    const float* const steps =
        &scores.outputs[i * scores.width + scores.places[index_].first];
    RowTags& row = rows_[window.row];
    for (int word = window.begin; word < window.end; ++word) {
      const float* const logits =
          steps + classes * words_.StepOf(words_.rows()[window.row],
                                          window.first, word);
      const int64_t best = meaning_.PredictedClass(logits);
      row.tags.push_back(static_cast<int>(best));
      row.probabilities.push_back(
          SoftmaxScale::Of(logits, classes).Probability(logits[best]));
    }
  }
}

void Tagger::Finish(absl::Span<AddedColumn> columns) const {
  const auto cell = [&](int column, size_t row) -> std::vector<TextSpan>& {
    auto& cells = std::get<AddedColumn::SpanLists>(columns[column].values);
    return std::span(cells).last(rows_.size())[row];
  };
  for (size_t i = 0; i < rows_.size(); ++i) {
    const auto& [tags, probabilities] = rows_[i];
    SpanMaker entities(words_.rows()[i], probabilities);
    for (const auto& [begin, end, type] : meaning_.tags.Entities(tags)) {
      cell(0, i).push_back(
          entities.Next(begin, end, meaning_.tags.types()[type]));
    }
    SpanMaker words(words_.rows()[i], probabilities);
    for (int word = 0; columns.size() > 1 && word < std::ssize(tags); ++word) {
      cell(1, i).push_back(
          words.Next(word, word + 1, label_.classes().values(tags[word])));
    }
  }
}

}  // namespace lockstep
