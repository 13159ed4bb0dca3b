"""The stages from a recording to its results, shared by `chomp cells` and the workflow."""
