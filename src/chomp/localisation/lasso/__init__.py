"""The group lasso, which is the CHOMP paper's baseline."""
