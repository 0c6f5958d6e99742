lockstep_library(lockstep_job
  SOURCES job_file.cc job_rules.cc key_rules.cc locations.cc sequence_rules.cc
          training_rules.cc yaml_mapper.cc
  LINKS lockstep_os yaml-cpp::yaml-cpp)
