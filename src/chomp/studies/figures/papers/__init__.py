"""The data behind the figures of the CHOMP paper and of the FCSS talk."""
