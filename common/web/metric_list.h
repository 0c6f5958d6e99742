#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "common/rpc/credentials.h"

namespace lockstep {

// The answer to one scrape by Prometheus.
class MetricList {
 public:
  using Labels = std::vector<std::pair<std::string, std::string>>;

  // Starts with what both daemons report.
  explicit MetricList(const Credentials& credentials);

  // One whose name ends in _total is a counter, and any other a gauge.
  void Add(const std::string& name, const std::string& help, double value,
           Labels labels = {});

  std::string Text() const;

 private:
  struct Family {
    std::string help;
    std::vector<std::pair<Labels, double>> values;
  };

  std::map<std::string, Family> families_;
};

}  // namespace lockstep
