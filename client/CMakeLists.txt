lockstep_library(lockstep_client
  SOURCES admin_commands.cc backup_command.cc check_command.cc class_report.cc
          connection.cc coordinator_client.cc
          earlier_run.cc evaluate_command.cc follow.cc local_cluster.cc model_report.cc
          model_session.cc output.cc placement_report.cc predict_command.cc
          progress_display.cc run_report.cc submission.cc train_commands.cc
          encoder_import.cc encoder_settings.cc forecasts.cc model_hub.cc
          sequence_report.cc shown_rows.cc web_request.cc
  LINKS lockstep_model lockstep_rpc CURL::libcurl)

lockstep_program(lockstep lockstep_client)
