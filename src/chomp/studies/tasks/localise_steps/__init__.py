"""The steps of the task ``localise``, in separate modules so that an edit reruns only its own."""
