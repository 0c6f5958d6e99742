#pragma once

#include <string>

#include "CLI/CLI.hpp"
#include "common/os/program.h"

namespace lockstep::client {

// Ends the --help of `lockstep` and of each of its commands.
inline void AddAllExamples(CLI::App& app) {
  AddExamples(app, {"lockstep train houses.yaml",
                    "lockstep predict houses.safetensors new.csv -o prices.csv",
                    "lockstep train --help"});
  const auto add = [&](const std::string& name,
                       std::initializer_list<std::string_view> lines) {
    AddExamples(*app.get_subcommand(name), lines);
  };
  add("train",
      {"lockstep train houses.yaml",
       "lockstep train houses.yaml --set epochs=50 --workers 2 --dashboard"});
  add("check", {"lockstep check houses.yaml --show-rows 3"});
  add("submit", {"lockstep submit houses.yaml --coordinator head:7070 "
                 "--credentials keys --upload"});
  add("cluster", {"lockstep cluster --workers 4 --dashboard"});
  add("predict", {"lockstep predict houses.safetensors new.csv --keep id -o "
                  "prices.parquet"});
  add("evaluate", {"lockstep evaluate houses.safetensors test.csv"});
  add("export", {"lockstep export houses.safetensors -o houses.onnx"});
  add("runs", {"lockstep runs --coordinator head:7070 --json"});
  add("workers", {"lockstep workers --coordinator head:7070"});
  add("inspect",
      {"lockstep inspect run-3", "lockstep inspect houses.safetensors"});
  add("watch", {"lockstep watch run-3 --tensorboard logs"});
  add("pause", {"lockstep pause run-3"});
  add("cancel", {"lockstep cancel run-3"});
  add("delete", {"lockstep delete run-3"});
  add("resume", {"lockstep resume run-3 --epochs 200 -o houses.safetensors"});
  add("fetch", {"lockstep fetch run-3 -o houses.safetensors",
                "lockstep fetch run-3 --best -o houses.safetensors"});
  add("backup", {"lockstep backup copy --coordinator head:7070"});
  add("rebuild", {"lockstep rebuild --state runs"});
  add("init-cluster",
      {"lockstep init-cluster keys --host head --host 10.0.0.5"});
  add("completion", {"source <(lockstep completion bash)"});
}

}  // namespace lockstep::client
