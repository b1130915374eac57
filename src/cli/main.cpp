#include "cli/program.h"

int main(int argc, char** argv) { return ingot::cli::run_program({argv + 1, argv + argc}); }
