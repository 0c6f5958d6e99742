lockstep_library(lockstep_data
  SOURCES batch.cc cell.cc column_fit.cc column_survey.cc csv_file.cc data_set.cc exact_sum.cc
          file_list.cc parquet_file.cc row_encoder.cc table_file.cc table_writer.cc
  LINKS lockstep_nn lockstep_os Arrow::arrow_shared Parquet::parquet_shared)
