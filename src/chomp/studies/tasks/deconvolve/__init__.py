"""The task ``deconvolve``: recover the spikes behind calcium traces."""
