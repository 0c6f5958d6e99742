// A daemon's Prometheus metrics. They are gathered anew for each scrape from
// state that the daemon has anyway, so there is no registry to keep up to date.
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

  // By Prometheus's convention, a name that ends in _total makes a counter. Any
  // other makes a gauge.
  void Add(const std::string& name, const std::string& help, double value,
           Labels labels = {});

  // Everything added so far, in Prometheus's text format.
  std::string Text() const;

 private:
  struct Family {
    std::string help;
    std::vector<std::pair<Labels, double>> values;
  };

  std::map<std::string, Family> families_;
};

}  // namespace lockstep
