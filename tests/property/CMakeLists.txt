# Random programs, judged by a serial model. The chaos suite and the soak run the same programs.

add_library(random_programs STATIC generate.c model.c run.c trial.c)
target_include_directories(random_programs PUBLIC . .. ${PROJECT_SOURCE_DIR}/include)

bobbin_add_suite(property SOURCES property_test.c LIBRARY random_programs LIBRARIES bobbin::bobbin)
