// What a job and an encoding say about their images.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "proto/job.pb.h"
#include "proto/plan.pb.h"

namespace lockstep {

// Whether any of its inputs is an image.
bool HasImages(const v1::DataSpec& data);
bool HasImages(const v1::Encoding& encoding);

inline bool SkipsBroken(const v1::ImageOptions& options) {
  return options.on_error() == v1::ImageOptions::ON_ERROR_SKIP;
}

// Copies the options that each run chooses anew, even under init_from.
void SetTrainingOptions(const v1::ImageOptions& options, v1::Image& image);

// Tells of the `rows` that on_error left out, and the error of the first.
std::string BrokenImagesNote(int64_t rows, std::string_view first_error);

// Ends the error of a broken image, of the input whose keys are under `key`.
std::string OrSkipBroken(std::string_view key = "data");

}  // namespace lockstep
