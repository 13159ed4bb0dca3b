"""The task ``compressed``: recover states from fewer measurements than states."""
