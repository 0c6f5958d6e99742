lockstep_library(lockstep_model
  SOURCES architecture.cc checkpoint_file.cc classes.cc inheritance.cc layers.cc model_file.cc
          model_input.cc objective.cc plan_rules.cc planner.cc predictor.cc safetensors.cc
          task_cuts.cc weight_options.cc
          encoder_file.cc sentence_encoder.cc window_rules.cc wordpiece.cc
  LINKS lockstep_data lockstep_job lockstep_nn nlohmann_json::nlohmann_json)
