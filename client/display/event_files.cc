#include "client/display/event_files.h"

#include <bit>
#include <cerrno>
#include <cstring>
#include <filesystem>

#include "absl/crc/crc32c.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "client/display/run_report.h"
#include "common/base/messages.h"
#include "proto/events.pb.h"

namespace lockstep::client {
namespace {

template <typename Number>
std::string BytesOf(Number number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

// A TFRecord is the message's length and then its bytes, each followed by its
// masked CRC32C.
void WriteRecord(const tensorboard::Event& event, std::ofstream& file) {
  const std::string message = event.SerializeAsString();
  for (const std::string& part : {BytesOf<uint64_t>(message.size()), message}) {
    const auto sum = static_cast<uint32_t>(absl::ComputeCrc32c(part));
    file << part << BytesOf<uint32_t>(std::rotr(sum, 15) + 0xA282EAD8);
  }
  file.flush();
}

void AddScalar(std::string_view name, double number,
               tensorboard::Event& event) {
  tensorboard::Summary::Value& value = *event.mutable_summary()->add_value();
  value.set_tag(absl::StrCat("epoch_", name));
  value.set_simple_value(static_cast<float>(number));
}

}  // namespace

absl::Status EventFiles::Add(const v1::Run& run) {
  absl::Status status = folder_.empty() ? absl::OkStatus() : Append(run);
  if (!status.ok()) folder_.clear();
  return status;
}

absl::Status EventFiles::Append(const v1::Run& run) {
  ABSL_RETURN_IF_ERROR(Open(run, "train", train_));
  for (const v1::EpochReport& epoch : run.history()) {
    if (epoch.epoch() <= epoch_) continue;
    epoch_ = epoch.epoch();
    seconds_ += epoch.seconds();
    tensorboard::Event train;
    train.set_wall_time(run.submitted_unix_seconds() + seconds_);
    train.set_step(epoch_);
    tensorboard::Event validation = train;
    for (const v1::MetricValue& metric : epoch.metrics()) {
      std::string_view name = metric.name();
      const bool validates = absl::ConsumePrefix(&name, "val_");
      AddScalar(name, metric.value(), validates ? validation : train);
    }
    AddScalar("learning_rate", epoch.learning_rate(), train);
    AddScalar("rows_per_second", RowsPerSecond(epoch), train);
    WriteRecord(train, train_);
    if (!validation.has_summary()) continue;
    ABSL_RETURN_IF_ERROR(Open(run, "validation", validation_));
    WriteRecord(validation, validation_);
  }
  if (train_ && validation_) return absl::OkStatus();
  return absl::InternalError(absl::StrFormat("cannot write events to %s: %s",
                                             folder_, std::strerror(errno)));
}

absl::Status EventFiles::Open(const v1::Run& run, const std::string& part,
                              std::ofstream& file) const {
  if (file.is_open()) return absl::OkStatus();
  // Every cluster has a run-1, so the name includes part of the unique id.
  const std::filesystem::path folder =
      std::filesystem::path(folder_) /
      absl::StrFormat("%s-%08x",
                      std::filesystem::path(run.id()).filename().string(),
                      run.unique_id() >> 32) /
      part;
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  file.open(folder / absl::StrCat("events.out.tfevents.",
                                  run.submitted_unix_seconds(), ".lockstep"),
            std::ios::binary);
  if (!file) {
    return BadInput(
        "--tensorboard: cannot write to %s: %s; `lockstep watch %s "
        "--tensorboard DIR` writes the events elsewhere",
        folder.string(), error ? error.message() : std::strerror(errno),
        run.id());
  }
  tensorboard::Event first;
  first.set_wall_time(run.submitted_unix_seconds());
  first.set_file_version("brain.Event:2");
  WriteRecord(first, file);
  return absl::OkStatus();
}

}  // namespace lockstep::client
