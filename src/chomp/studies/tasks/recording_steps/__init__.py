"""The steps of the task `recording`, in modules of their own so each reruns only for its code."""
