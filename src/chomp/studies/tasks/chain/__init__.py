"""The task ``chain``: from frames of sources with calcium dynamics to their spikes."""
