"""The task ``recording``: from real or simulated movies to cells, traces and spikes."""
