"""The figures of a sweep: declaring them, checking them and drawing them."""
