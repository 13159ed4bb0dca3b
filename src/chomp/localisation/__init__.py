"""Find sources: CHOMP, refit and the group lasso."""
